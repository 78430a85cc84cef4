<mujoco>
  <option cone="elliptic" timestep="0.004"/>
  <asset>
    <mesh name="hull" vertex="-0.2 -0.1 0  0.2 -0.1 0  0.2 0.1 0  -0.2 0.1 0  0 0 0.1"/>
    <hfield name="ground" nrow="3" ncol="3" size="3 3 0.05 0.1" elevation="0 1 0  0.5 0.2 0.6  1 0 0.3"/>
  </asset>
  <worldbody>
    <geom type="hfield" hfield="ground"/>
    <geom type="box" size="0.1 0.1 0.1" pos="1.05 0.3 0.012"/>
    <body name="torso" pos="0.7 0.3 0.06">
      <freejoint/>
      <geom type="mesh" mesh="hull"/>
      <body pos="0.25 0 0.1">
        <joint name="arm" axis="0 1 0" armature="0.02"/>
        <geom size="0.05" pos="0.1 0 0"/>
        <body pos="0.1 0 0.1">
          <joint type="ball" armature="0.02"/>
          <geom type="box" size="0.03 0.03 0.03"/>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position joint="arm" kp="5" kv="0.5" timeconst="0.05" ctrlrange="-1 1"/>
  </actuator>
</mujoco>
