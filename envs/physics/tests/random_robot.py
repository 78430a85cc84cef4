"""Writes a seeded random robot as MJCF, with as much variety as the engine claims to simulate."""

from typing import TypeVar

import numpy as np

T = TypeVar("T")


class RandomRobot:
    """A tree of mixed joints, geoms and actuators with rotated frames, over a floor."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.integrator = ["Euler", "RK4", "implicitfast"][seed % 3]
        self.per_radian = self.pick(1.0, 180 / np.pi)
        self.bodies: list[str] = []
        self.joints: list[tuple[str, str]] = []

    def pick(self, *choices: T) -> T:
        return choices[self.rng.integers(len(choices))]

    def maybe(self, chance: float, text: str) -> str:
        return text if self.rng.random() < chance else ""

    def numbers(self, low: float, high: float, count: int = 1) -> str:
        return " ".join(f"{value:.4g}" for value in self.rng.uniform(low, high, count))

    def angles(self, low: float, high: float, count: int = 1) -> str:
        return self.numbers(low * self.per_radian, high * self.per_radian, count)

    def orientation(self) -> str:
        return self.pick(
            "",
            f'quat="{self.numbers(-1, 1, 4)}"',
            f'euler="{self.angles(-3, 3, 3)}"',
            f'axisangle="{self.numbers(-1, 1, 3)} {self.angles(-3, 3)}"',
            f'xyaxes="{self.numbers(-1, 1, 6)}"',
            f'zaxis="{self.numbers(-1, 1, 3)}"',
        )

    def softness(self, solref: str, solimp: str) -> str:
        reference = self.pick(f"{self.numbers(0.005, 0.05)} {self.numbers(0.6, 1.2)}", "-2000 -60")
        curve = f"{self.numbers(0.001, 0.03)} {self.numbers(0.2, 0.8)} {self.pick(1, 2, 2.5)}"
        impedance = f"{self.numbers(0, 0.9)} {self.numbers(0.9, 0.97)} {self.maybe(0.7, curve)}"
        return self.maybe(0.3, f'{solref}="{reference}" ') + self.maybe(0.3, f'{solimp}="{impedance}"')

    def geom(self, kind: str | None = None) -> str:
        kind = kind or self.pick("sphere", "capsule", "capsule", "box", "cylinder", "ellipsoid")
        placement = f'pos="{self.numbers(-0.1, 0.1, 3)}" {self.orientation()}'
        if kind != "sphere" and self.rng.random() < 0.4:
            placement = f'fromto="{self.numbers(-0.05, 0.05, 3)} {self.numbers(0.05, 0.2, 3)}"'
        return f"""<geom type="{kind}" size="{self.numbers(0.04, 0.12, 3)}" {placement}
            class="{"round" if kind in ("sphere", "capsule") else "flat"}"
            {self.pick("", f'mass="{self.numbers(0.5, 3)}"', f'density="{self.numbers(300, 900)}"')}
            {self.maybe(0.4, f'condim="{self.pick(1, 3, 4, 6)}"')} {self.maybe(0.15, 'priority="1"')}
            {self.maybe(0.3, f'friction="{self.numbers(0.3, 1.5)} {self.maybe(0.5, self.numbers(0.005, 0.05, 2))}"')}
            {self.maybe(0.2, 'margin="0.01" gap="0.004"')} {self.maybe(0.2, 'solmix="3"')}
            {self.softness("solref", "solimp")}/>"""

    def joint(self, kind: str) -> str:
        self.joints.append((f"joint{len(self.joints)}", kind))
        value = self.numbers if kind == "slide" else self.angles
        reach = 0.1 if kind == "slide" else 0.7
        limits = f"{0 if kind == 'ball' else value(-reach, -reach / 2)} {value(reach / 2, reach)}"
        scalar = f'ref="{value(-0.04, 0.04)}" springref="{value(-0.1, 0.1)}" actuatorfrcrange="-4 6"'
        placed = f'pos="{self.numbers(-0.05, 0.05, 3)}" axis="{self.numbers(-1, 1, 3)}"'
        limited = f'range="{limits}" margin="{self.pick(0, 0, 0.02)}" {self.softness("solreflimit", "solimplimit")}'
        friction = f'frictionloss="{self.numbers(0.05, 1)}" {self.softness("solreffriction", "solimpfriction")}'
        return f"""<joint name="{self.joints[-1][0]}" type="{kind}"
            {"" if kind == "free" else placed + " " + self.maybe(0.7, limited)}
            {self.maybe(0.4 * (kind in ("hinge", "slide")), scalar)}
            {self.maybe(0.4, f'stiffness="{self.numbers(1, 10)}"')} {self.maybe(0.4, f'damping="{self.numbers(0, 1)}"')}
            {self.maybe(0.3, friction)}/>"""

    def inertial(self) -> str:
        moments = self.numbers(0.02, 0.035, 3)
        tensor = self.pick(
            f'diaginertia="{moments}" {self.orientation()}', f'fullinertia="{moments} 0.001 -0.002 0.001"'
        )
        return f'<inertial pos="{self.numbers(-0.05, 0.05, 3)}" mass="{self.numbers(1, 3)}" {tensor}/>'

    def body(self, depth: int, kinds: list[str], position: str) -> str:
        self.bodies.append(f"body{len(self.bodies)}")
        start = f'<body name="{self.bodies[-1]}" pos="{position}" {self.orientation()} '
        start += self.maybe(0.3, 'childclass="heavy"') + ">"
        parts = [self.joint(kind) for kind in kinds] + [self.geom(), self.maybe(0.25, self.inertial())]
        parts.append(self.maybe(0.3, f'<frame pos="0.05 0 0.02" {self.orientation()}>{self.geom()}</frame>'))
        parts.append(self.maybe(0.4, f'<site pos="{self.numbers(-0.2, 0.2, 3)}"/>'))
        joint_sets = [["hinge"], ["hinge"], ["slide"], ["ball"], ["hinge", "hinge"], ["slide", "ball"], []]
        for _ in range(self.rng.integers(1, 3) if depth < 3 else 0):
            if len(self.bodies) < 7:
                parts.append(self.body(depth + 1, self.pick(*joint_sets), self.numbers(-0.3, 0.3, 3)))
        return "\n".join([start, *filter(None, parts), "</body>"])

    def actuator(self, joint: str, kind: str) -> str:
        laws = ["motor", f'velocity kv="{self.numbers(0.2, 1)}"']
        if kind in ("hinge", "slide"):
            laws.append(f'position kp="{self.numbers(5, 20)}" kv="{self.pick(0, 0.5)}"')
            laws.append('general gainprm="2" biastype="affine" biasprm="0.5 -3 -0.2"')
        gear = self.numbers(0.5, 2, {"ball": 3, "free": 6}.get(kind, 1))
        ranges = self.maybe(0.5, 'ctrlrange="-0.5 0.8" ') + self.maybe(0.4, 'forcerange="-1 2"')
        return f'<{self.pick(*laws)} joint="{joint}" gear="{gear}" {ranges}/>'

    def xml(self) -> str:
        tree = self.body(0, self.pick(["free"], ["free"], ["slide", "slide", "hinge"], ["ball"]), "0 0 0.45")
        loose = self.maybe(0.5, f'<body pos="0.3 0.2 0.3"><freejoint/>{self.geom()}</body>')
        post = self.maybe(0.3, '<geom class="round" type="capsule" fromto="0.3 0 0 0.3 0.1 0.5" size="0.05"/>')
        flags = [
            "gravity",
            "filterparent",
            "refsafe",
            "eulerdamp",
            "clampctrl",
            "limit",
            "spring",
            "damper",
            "frictionloss",
        ]
        fluid = f'density="{self.numbers(50, 500)}" viscosity="{self.numbers(0.01, 0.3)}" wind="0.3 -0.2 0"'
        text = f"""<mujoco>
            <compiler angle="{"radian" if self.per_radian == 1 else "degree"}"
            eulerseq="{self.pick("xyz", "ZYX", "zXz")}"
            {self.maybe(0.2, 'boundmass="1.5" boundinertia="0.004"')} {self.maybe(0.15, 'inertiafromgeom="true"')}/>
            <option integrator="{self.integrator}" timestep="{self.pick(0.002, 0.004)}" tolerance="0"
            {self.maybe(0.3, fluid)} {self.maybe(0.3, 'impratio="4"')}>
            <flag {" ".join(self.maybe(0.07, f'{flag}="disable"') for flag in flags)}/></option>
            <default><joint armature="0.02"/><geom friction="0.8 0.02 0.01"/>
            <default class="round"><geom contype="3" conaffinity="2"/>
            <default class="flat"><geom contype="1" conaffinity="0"/></default></default>
            <default class="heavy"><joint armature="0.1" damping="0.3"/></default></default>
            <worldbody><geom type="plane" size="1 1 1" contype="0" condim="{self.pick(1, 3, 3)}"
            {self.maybe(0.4, 'zaxis="0.1 -0.05 1"')}/>{post}
            {tree}
            {loose}</worldbody>
            <contact>{self.maybe(0.5, f'<exclude body1="body0" body2="{self.bodies[-1]}"/>')}</contact>
            <actuator>{"".join(self.actuator(*joint) for joint in self.joints)}</actuator>
            </mujoco>"""
        return " ".join(text.split()).replace("> <", "><").replace("><", ">\n<") + "\n"
