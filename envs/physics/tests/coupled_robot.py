"""A random robot whose geoms all collide, with meshes, terrain, tendons, equalities and all kinds of actuators."""

from random_robot import RandomRobot


class CoupledRobot(RandomRobot):
    def geom(self, kind: str | None = None) -> str:
        if self.rng.random() < 0.15:
            return f'<geom type="mesh" mesh="stone" pos="{self.numbers(-0.1, 0.1, 3)}" {self.orientation()}/>'
        return super().geom(kind).replace('class="flat"', 'class="round"')

    def couplings(self) -> str:
        scalar = [name for name, kind in self.joints if kind in ("hinge", "slide")]
        last = self.bodies[-1]
        equalities = [
            f'<connect body1="{last}" body2="mocap" anchor="{self.numbers(-0.1, 0.1, 3)}"/>',
            f'<weld body1="{last}" body2="mocap" torquescale="0.3" {self.softness("solref", "solimp")}/>',
        ]
        actuators = [f'<general site="nozzle" gear="{self.numbers(-2, 2, 6)}" dyntype="filter" dynprm="0.05"/>']
        tendon = ""
        if len(scalar) > 1:
            terms = "".join(f'<joint joint="{name}" coef="{self.numbers(0.3, 1)}"/>' for name in scalar[-2:])
            tendon = f'<fixed name="cable" stiffness="5" damping="0.2" range="-0.2 0.2">{terms}</fixed>'
            equalities.append(f'<joint joint1="{scalar[0]}" joint2="{scalar[-1]}" polycoef="0 0.5 0.2"/>')
            actuators.append('<position tendon="cable" kp="8" timeconst="0.03"/>')
        pair = self.maybe(0.5, '<pair geom1="bumper" geom2="post" condim="4" margin="0.01"/>')
        return f"""<tendon>{tendon}</tendon><equality>{self.maybe(0.6, self.pick(*equalities))}</equality>
            <actuator>{"".join(actuators)}</actuator><contact>{pair}</contact>"""

    def xml(self) -> str:
        text = super().xml().replace('name="body0"', f'name="body0" gravcomp="{self.pick(0, 0.5)}"')
        text = text.replace("</body>", '<site name="nozzle"/><geom name="bumper" size="0.07" class="round"/></body>', 1)
        terrain = self.maybe(0.3, '<geom type="hfield" hfield="hills" pos="0 0 0.01"/>')
        more = f"""<option cone="{self.pick("pyramidal", "elliptic")}"/>
            <asset><mesh name="stone" vertex="{self.numbers(-0.1, 0.1, 60)}"/>
            <hfield name="hills" nrow="8" ncol="8" size="2 2 0.1 0.1" elevation="{self.numbers(0, 1, 64)}"/></asset>
            <worldbody>{terrain}<body name="mocap" mocap="true" pos="-0.3 0 0.1">
            <geom name="post" type="box" size="0.1 0.2 0.1"/></body></worldbody>{self.couplings()}"""
        return text.replace("</mujoco>", f"{more}</mujoco>")
