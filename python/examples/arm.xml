<mujoco>
  <option timestep="0.005" integrator="implicitfast"/>
  <default>
    <joint damping="1" armature="0.02"/>
    <geom type="capsule" size="0.03" contype="0"/>
    <position kp="40" kv="3" inheritrange="1"/>
  </default>
  <worldbody>
    <geom type="plane" size="1 1 0.1" contype="1"/>
    <body name="base">
      <joint name="turn" axis="0 0 1" range="-150 150"/>
      <geom fromto="0 0 0.05 0 0 0.2"/>
      <body name="upper_arm" pos="0 0 0.2">
        <joint name="shoulder" axis="0 1 0" range="-90 90"/>
        <geom fromto="0 0 0 0 0 0.35"/>
        <body name="forearm" pos="0 0 0.35">
          <joint name="elbow" axis="0 1 0" range="-150 150"/>
          <geom fromto="0 0 0 0 0 0.3"/>
          <site name="tip" pos="0 0 0.33"/>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position joint="turn"/>
    <position joint="shoulder"/>
    <position joint="elbow"/>
  </actuator>
</mujoco>
