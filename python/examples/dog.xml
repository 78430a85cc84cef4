<!-- A quadruped with torque motors: train Joystick with env.xml_file=dog.xml -->
<mujoco model="dog">
  <compiler angle="radian"/>
  <option timestep="0.004"/>
  <default>
    <joint axis="0 1 0" armature="0.01" damping="0.2" frictionloss="0.1"/>
    <geom type="capsule" conaffinity="0" rgba="0.2 0.2 0.25 1"/>
    <motor gear="30" ctrlrange="-1 1"/>
  </default>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1" conaffinity="1"/>
    <body name="trunk" pos="0 0 0.5">
      <freejoint/>
      <geom type="box" size="0.25 0.11 0.04" rgba="0.85 0.2 0.15 1"/>
      <body name="front_left_hip" pos="0.22 0.15 0">
        <joint name="front_left_roll" axis="1 0 0" range="-0.7 0.7"/>
        <geom type="sphere" size="0.04"/>
        <body name="front_left_thigh">
          <joint name="front_left_pitch" range="-1 2.5"/>
          <geom fromto="0 0 0 0 0 -0.22" size="0.025"/>
          <body name="front_left_shank" pos="0 0 -0.22">
            <joint name="front_left_knee" range="-2.6 -0.5"/>
            <geom fromto="0 0 0 0 0 -0.17" size="0.015"/>
            <geom type="sphere" pos="0 0 -0.22" size="0.025"/>
          </body>
        </body>
      </body>
      <body name="front_right_hip" pos="0.22 -0.15 0">
        <joint name="front_right_roll" axis="1 0 0" range="-0.7 0.7"/>
        <geom type="sphere" size="0.04"/>
        <body name="front_right_thigh">
          <joint name="front_right_pitch" range="-1 2.5"/>
          <geom fromto="0 0 0 0 0 -0.22" size="0.025"/>
          <body name="front_right_shank" pos="0 0 -0.22">
            <joint name="front_right_knee" range="-2.6 -0.5"/>
            <geom fromto="0 0 0 0 0 -0.17" size="0.015"/>
            <geom type="sphere" pos="0 0 -0.22" size="0.025"/>
          </body>
        </body>
      </body>
      <body name="rear_left_hip" pos="-0.22 0.15 0">
        <joint name="rear_left_roll" axis="1 0 0" range="-0.7 0.7"/>
        <geom type="sphere" size="0.04"/>
        <body name="rear_left_thigh">
          <joint name="rear_left_pitch" range="-1 2.5"/>
          <geom fromto="0 0 0 0 0 -0.22" size="0.025"/>
          <body name="rear_left_shank" pos="0 0 -0.22">
            <joint name="rear_left_knee" range="-2.6 -0.5"/>
            <geom fromto="0 0 0 0 0 -0.17" size="0.015"/>
            <geom type="sphere" pos="0 0 -0.22" size="0.025"/>
          </body>
        </body>
      </body>
      <body name="rear_right_hip" pos="-0.22 -0.15 0">
        <joint name="rear_right_roll" axis="1 0 0" range="-0.7 0.7"/>
        <geom type="sphere" size="0.04"/>
        <body name="rear_right_thigh">
          <joint name="rear_right_pitch" range="-1 2.5"/>
          <geom fromto="0 0 0 0 0 -0.22" size="0.025"/>
          <body name="rear_right_shank" pos="0 0 -0.22">
            <joint name="rear_right_knee" range="-2.6 -0.5"/>
            <geom fromto="0 0 0 0 0 -0.17" size="0.015"/>
            <geom type="sphere" pos="0 0 -0.22" size="0.025"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="front_left_roll"/>
    <motor joint="front_left_pitch"/>
    <motor joint="front_left_knee"/>
    <motor joint="front_right_roll"/>
    <motor joint="front_right_pitch"/>
    <motor joint="front_right_knee"/>
    <motor joint="rear_left_roll"/>
    <motor joint="rear_left_pitch"/>
    <motor joint="rear_left_knee"/>
    <motor joint="rear_right_roll"/>
    <motor joint="rear_right_pitch"/>
    <motor joint="rear_right_knee"/>
  </actuator>
  <keyframe>
    <key name="standing" qpos="0 0 0.335  1 0 0 0  0 0.8 -1.6  0 0.8 -1.6  0 0.8 -1.6  0 0.8 -1.6"/>
  </keyframe>
</mujoco>
