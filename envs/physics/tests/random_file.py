"""Writes a seeded random MJCF file that says things in every way that the reader accepts.

Where `random_robot.py` varies the physics, this varies the writing: each attribute may come from the element or from
any class above it, and anything may stand in a frame. MuJoCo refuses some of these files, and so must the reader.
"""

import random

Attributes = dict[str, str]
CLASSES = {"main": ["upper", "other"], "upper": ["lower"], "lower": [], "other": []}
FLAGS = "constraint frictionloss limit contact spring damper gravity clampctrl filterparent actuation refsafe eulerdamp"
FLAGS += " equality"
SHORTCUTS = ["motor", "position", "position", "velocity", "general", "general"]


def element(name: str, attributes: Attributes, *children: str) -> str:
    text = "".join(f' {key}="{value}"' for key, value in attributes.items())
    return "\n".join([f"<{name}{text}>", *filter(None, children), f"</{name}>"])


class RandomFile:
    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)
        self.per_radian = self.rng.choice([1.0, 57.3])
        self.bodies: list[str] = []
        self.joints: list[str] = []
        self.scalar_joints: list[str] = []

    def chance(self, share: float) -> bool:
        return self.rng.random() < share

    def pick(self, *choices: str) -> str:
        return self.rng.choice(choices)

    def some(self, share: float, **attributes: str) -> Attributes:
        return {key: value for key, value in attributes.items() if self.chance(share)}

    def one_of(self, share: float, **attributes: str) -> Attributes:
        key = self.pick(*attributes)
        return self.some(share, **{key: attributes[key]})

    def numbers(self, low: float, high: float, count: int = 1) -> str:
        return " ".join(f"{self.rng.uniform(low, high):.4g}" for _ in range(count))

    def leading(self, *values: str) -> str:
        return " ".join(values[: self.rng.randint(1, len(values))])

    def around_zero(self, reach: float) -> str:
        return f"{self.numbers(-reach, -reach / 3)} {self.numbers(reach / 3, reach)}"

    def in_class(self, key: str = "class") -> Attributes:
        return self.some(0.35, **{key: self.pick(*CLASSES)})

    def orientation(self, share: float = 0.4) -> Attributes:
        angle = 3 * self.per_radian
        return self.one_of(
            share,
            quat=self.pick("1 0 0 0", self.numbers(-1, 1, 4)),
            euler=self.numbers(-angle, angle, 3),
            axisangle=f"{self.numbers(-1, 1, 3)} {self.numbers(-angle, angle)}",
            xyaxes=self.numbers(-1, 1, 6),
            zaxis=self.pick("0 0 -1", self.numbers(-1, 1, 3)),
        )

    def softness(self, solref: str, solimp: str) -> Attributes:
        reference = self.pick(self.numbers(0.003, 0.05), f"0.03 {self.numbers(0.6, 1.2)}", "0.02 1")
        impedance = self.leading(self.numbers(0, 0.9), "0.96", self.numbers(0.001, 0.03), "0.3", self.pick("1", "3"))
        return self.some(0.15, **{solref: reference, solimp: impedance})

    def geom_attributes(self) -> Attributes:
        sliding = self.pick("0", "0.01", *(self.numbers(0.1, 1.5) for _ in range(6)))
        return {
            **self.orientation(),
            **self.softness("solref", "solimp"),
            **self.some(0.4, type=self.pick("sphere", "capsule", "box", "cylinder", "ellipsoid")),
            **self.some(0.4, size=self.leading(*(self.numbers(0.04, 0.12) for _ in range(3)))),
            **self.some(0.3, pos=self.pick("0 0 0", self.numbers(-0.1, 0.1, 3))),
            **self.some(0.15, mass=self.pick("0", "1", "2.5", "4"), density=self.pick("0", "300", "500", "800")),
            **self.some(0.15, friction=self.leading(sliding, "0.02", "0.01"), condim=self.pick("1", "3", "4", "6")),
            **self.some(0.1, priority=self.pick("-1", "1"), margin="0.02", gap=self.pick("0.01", "-0.01")),
            **self.some(0.1, group=self.pick("1", "4"), solmix="3", castshadow="false", rgba="1 0 0 1"),
        }

    def geom(self) -> str:
        attributes = self.geom_attributes() | self.in_class()
        if self.chance(0.2):
            ends = f"{self.numbers(-0.05, 0.05, 3)} {self.numbers(0.05, 0.2, 3)}"
            attributes |= {"type": self.pick("capsule", "box", "cylinder"), "pos": "0 0 0", "fromto": ends}
        elif self.chance(0.25):
            # Only these meet each other, and the rest only the floor.
            attributes |= {"type": self.pick("sphere", "capsule"), "contype": "2", "conaffinity": "3"}
        return element("geom", attributes)

    def joint_attributes(self) -> Attributes:
        angle = self.per_radian
        return {
            **self.softness("solreflimit", "solimplimit"),
            **self.softness("solreffriction", "solimpfriction"),
            **self.some(0.3, axis=self.pick("1 0 0", "0 -2 0", self.numbers(-1, 1, 3)), range=self.around_zero(angle)),
            **self.some(0.2, pos=self.numbers(-0.05, 0.05, 3), armature=self.numbers(0.01, 0.2)),
            **self.some(0.2, damping=self.pick("-0.1", "0.5", "0.2 0 0"), stiffness=self.pick("3", "8 0")),
            **self.some(0.1, ref=self.numbers(-0.1, 0.1), springref="0.1", frictionloss="0.3", margin="0.02"),
            **self.some(0.1, springdamper="0.2 0.7", actuatorfrcrange=self.pick("-2 3", "1 2", "-inf 1")),
            **self.some(0.03, limited=self.pick("auto", "false"), actuatorfrclimited="false", actuatorgravcomp="true"),
        }

    def joint(self, kind: str) -> str:
        self.joints.append(f"joint{len(self.joints)}")
        if kind in ("hinge", "slide"):
            self.scalar_joints.append(self.joints[-1])
        if kind == "free" and self.chance(0.5):
            return element("freejoint", {"name": self.joints[-1]})
        attributes = self.joint_attributes() | self.in_class() | {"name": self.joints[-1], "type": kind}
        if kind == "ball":
            attributes["range"] = self.pick("0 0", f"0 {0.5 * self.per_radian}")
        return element("joint", attributes)

    def inertial(self) -> str:
        moments = self.pick(self.numbers(0.02, 0.035, 3), "0.02 0.02 0.02", "0.03 0.025 0.02")
        full = {"fullinertia": f"{moments} {self.pick('0 0 0', self.numbers(-0.002, 0.002, 3))}"}
        diagonal = {"diaginertia": "0.1 0.01 0.02" if self.chance(0.1) else moments, **self.orientation()}
        position = self.pick("0 0 0", self.numbers(-0.05, 0.05, 3))
        return element("inertial", {"pos": position, "mass": "1.5", **self.rng.choice([full, diagonal])})

    def site_attributes(self) -> Attributes:
        return self.some(0.5, pos=self.numbers(-0.2, 0.2, 3)) | self.orientation()

    def framed(self, text: str) -> str:
        if not text or not self.chance(0.15):
            return text
        attributes = self.some(0.7, pos=self.numbers(-0.1, 0.1, 3)) | self.orientation() | self.in_class("childclass")
        return self.framed(element("frame", attributes, text))

    def body(self, kinds: str, position: str, depth: int) -> str:
        self.bodies.append(f"body{len(self.bodies)}")
        attributes = {"name": self.bodies[-1], "pos": position} | self.orientation() | self.in_class("childclass")
        attributes |= self.some(0.1, simple="false", sleep="auto", gravcomp=self.pick("0", "0.7"))
        parts = [self.joint(kind) for kind in kinds.split()]
        parts += [self.geom() for _ in range(self.rng.choice([1, 1, 2, 3] if kinds else [0, 1, 2]))]
        parts.append(self.inertial() if self.chance(0.3) else "")
        parts.append(element("site", self.site_attributes() | self.in_class()) if self.chance(0.3) else "")
        for _ in range(self.rng.choice([0, 1, 1, 2]) if depth < 2 else 0):
            inner = self.pick("hinge", "hinge", "slide", "ball", "hinge hinge", "slide ball", "", "")
            parts.append(self.body(inner, self.numbers(-0.25, 0.25, 3), depth + 1))
        return element("body", attributes, *map(self.framed, parts))

    def actuator(self, own: Attributes) -> str:
        kind = self.pick(*SHORTCUTS)
        attributes = {
            **self.some(0.3, gear=self.leading(*(self.numbers(0.5, 2) for _ in range(6)))),
            **self.some(0.2, ctrlrange=self.around_zero(1), forcerange=self.pick("-1 2", "-inf inf")),
            **self.some(0.04, ctrllimited=self.pick("true", "false"), forcelimited="false", damping="0", armature="0"),
        }
        if kind == "position":
            attributes |= self.some(0.5, kp=self.pick("7", "12")) | self.one_of(0.5, kv="0.4", dampratio="0.8")
            attributes |= self.some(0.15, timeconst=self.pick("0", "0.03"))
        if kind == "velocity":
            attributes |= self.some(0.5, kv=self.numbers(0.2, 1))
        if kind == "general":
            bias = self.leading(self.pick("0", "0.5"), self.pick("-7", "-3"), self.pick("-0.2", "-0.6", "0.5"))
            attributes |= self.some(0.5, gainprm=self.pick("7", "2 0 0"), biasprm=bias)
            attributes |= self.some(0.4, biastype=self.pick("affine", "affine", "none"))
            attributes |= self.some(0.1, input="pos", gaintype="fixed", actearly="true", actrange="-0.02 0.03")
            dynamics = self.pick("none", "filter", "filterexact", "integrator")
            attributes |= self.some(0.25, dynprm=self.pick("1 0 0", "0.02"), dyntype=dynamics)
        if kind in ("position", "general"):
            attributes |= self.some(0.1, inheritrange=self.pick("0", "0.8"))
        return element(kind, attributes | own)

    def tendon_attributes(self) -> Attributes:
        return {
            **self.softness("solreflimit", "solimplimit"),
            **self.some(0.3, stiffness="4", damping="0.3", range=self.around_zero(0.2)),
            **self.some(
                0.2, springlength=self.pick("0.1", "-1", "0 0.05", "-0.1 0.1"), frictionloss="0.2", margin="0.01"
            ),
        }

    def tendon(self) -> str:
        joints = self.rng.sample(self.scalar_joints, min(2, len(self.scalar_joints)))
        terms = [element("joint", {"joint": joint, "coef": self.numbers(0.3, 1)}) for joint in joints]
        return element("fixed", self.tendon_attributes() | self.in_class() | {"name": "tendon"}, *terms)

    def equality_attributes(self) -> Attributes:
        return self.softness("solref", "solimp") | self.some(0.1, active=self.pick("true", "false"))

    def equality(self) -> str:
        given = self.equality_attributes() | self.in_class()
        if self.scalar_joints and self.chance(0.5):
            given |= self.some(0.6, joint2=self.scalar_joints[0], polycoef=self.leading("0.01", "0.5", "0.3"))
            return element("joint", given | {"joint1": self.scalar_joints[-1]})
        given |= {"body1": self.bodies[-1]} | self.some(0.5, body2=self.bodies[0])
        if self.chance(0.5):
            return element("connect", given | {"anchor": self.numbers(-0.1, 0.1, 3)})
        pose = f"{self.numbers(-0.1, 0.1, 3)} {self.pick('0 0 0 0', '2 0 0.2 0')}"
        return element(
            "weld", given | self.some(0.4, anchor=self.numbers(-0.1, 0.1, 3), relpose=pose, torquescale="0.3")
        )

    def default(self, name: str) -> str:
        geom, joint = self.geom_attributes(), self.joint_attributes()
        is_main = name == "main"
        if is_main:
            geom |= {"size": "0.05 0.08 0.06", "contype": "0"}
            joint |= {"armature": "0.02"}
        settings = [element("geom", geom), element("joint", joint), element("site", self.site_attributes())]
        settings += [element("tendon", self.tendon_attributes()), element("equality", self.equality_attributes())]
        settings = [setting for setting in settings if is_main or self.chance(0.6)]
        actuators = {text.split(maxsplit=1)[0].rstrip(">"): text for text in (self.actuator({}), self.actuator({}))}
        settings += [text for text in actuators.values() if self.chance(0.45)]
        children = [*settings, *map(self.default, CLASSES[name])]
        self.rng.shuffle(children)
        return element("default", {"class": name}, *children)

    def compiler(self) -> str:
        attributes = {
            "angle": "radian" if self.per_radian == 1 else "degree",
            **self.some(0.5, eulerseq=self.pick("ZYX", "zXz"), balanceinertia="true"),
            **self.some(0.15, boundmass="0.8", boundinertia="0.004", inertiafromgeom="true"),
            **self.some(0.1, settotalmass="9", inertiagrouprange="0 2"),
        }
        return element("compiler", attributes)

    def option(self) -> str:
        attributes = {
            **self.some(0.7, integrator=self.pick("Euler", "RK4", "implicitfast", "implicitfast")),
            **self.some(0.2, density="300", viscosity="0.1", wind="0.3 -0.2 0", gravity="1 0 -8"),
            **self.some(0.2, timestep="0.005", impratio="3"),
        }
        return element(
            "option", attributes, element("flag", self.some(0.04, **dict.fromkeys(FLAGS.split(), "disable")))
        )

    def xml(self) -> str:
        floor = {"type": "plane", "size": "1 1 1", "pos": "0 0 0", "contype": "1", "conaffinity": "0"}
        world = [element("geom", floor | {"zaxis": self.pick("0 0 1", "0.1 0 1")})]
        kinds = self.pick("free", "free", "slide slide hinge", "ball", "slide", "slide slide")
        world.append(self.framed(self.body(kinds, f"0 0 {self.numbers(0.03, 0.3)}", self.rng.choice([0, 0, 1, 2]))))
        has_tendon = bool(self.scalar_joints) and self.chance(0.4)
        driven = [{"joint": joint} for joint in self.rng.sample(self.joints, min(2, len(self.joints)))]
        driven += [{"tendon": "tendon"}] * has_tendon
        exclusion = element("exclude", {"body1": self.bodies[0], "body2": self.bodies[-1]})
        sections = [
            self.compiler(),
            self.option(),
            self.default("main"),
            element("worldbody", {}, *world),
            element("actuator", {}, *(self.actuator(target | self.in_class()) for target in driven)),
            element("tendon", {}, self.tendon() if has_tendon else ""),
            element("equality", {}, self.equality() if self.chance(0.25) else ""),
            element("contact", {}, exclusion if len(self.bodies) > 1 and self.chance(0.3) else ""),
        ]
        self.rng.shuffle(sections)
        return element("mujoco", {}, *sections)
