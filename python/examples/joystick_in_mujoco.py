"""Drives a joystick policy's ONNX file in plain MuJoCo. It needs mujoco and onnxruntime, but not fdual.

python joystick_in_mujoco.py policy.onnx scene.xml --command 1 0 0.5 [--viewer]
"""

import argparse
import contextlib
import json
import time

import mujoco
import numpy as np
import onnxruntime

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("policy")
parser.add_argument("scene")
parser.add_argument("--command", type=float, nargs=3, default=[0.5, 0.0, 0.0], help="ahead and left in m/s, rad/s")
parser.add_argument("--seconds", type=float, default=10.0)
parser.add_argument("--viewer", action="store_true")
arguments = parser.parse_args()

policy = onnxruntime.InferenceSession(arguments.policy)
about = {key: json.loads(value) for key, value in policy.get_modelmeta().custom_metadata_map.items()}
pose, kp, kd, scales = (np.array(about[key]) for key in ("default_pose", "kp", "kd", "control_scales"))
model = mujoco.MjModel.from_xml_path(arguments.scene)
data = mujoco.MjData(model)
mujoco.mj_resetDataKeyframe(model, data, model.key(about["keyframe"]).id)
mujoco.mj_forward(model, data)
joints = model.actuator_trnid[:, 0]
positions, velocities = model.jnt_qposadr[joints], model.jnt_dofadr[joints]
imu_body, imu_turn = model.body(about["imu"]["body"]).id, np.zeros(9)
mujoco.mju_quat2Mat(imu_turn, about["imu"]["quaternion"])


def sense(seconds: float) -> dict[str, np.ndarray]:
    motion = np.zeros(6)
    mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_XBODY, imu_body, motion, 1)
    into_imu = imu_turn.reshape(3, 3).T
    phases = 2 * np.pi * (about["gait_frequency"] * seconds + np.array(about["gait_lags"]))
    return {
        "linear_velocity": into_imu @ (motion[3:] + np.cross(motion[:3], about["imu"]["position"])),
        "angular_velocity": into_imu @ motion[:3],
        "gravity": into_imu @ -data.xmat[imu_body][6:],
        "joint_positions": data.qpos[positions] - pose,
        "joint_velocities": data.qvel[velocities],
        "phase": np.concatenate([np.cos(phases), np.sin(phases)]),
    }


if arguments.viewer:
    import mujoco.viewer
action = earlier_action = np.zeros_like(pose)
tracked = []
with mujoco.viewer.launch_passive(model, data) if arguments.viewer else contextlib.nullcontext() as viewer:
    while data.time < arguments.seconds:
        parts = sense(data.time) | {
            "command": arguments.command,
            "last_action": action,
            "earlier_action": earlier_action,
        }
        observation = np.concatenate([parts[part["name"]] for part in about["observation"]], dtype=np.float32)
        earlier_action, action = action, policy.run(None, {"observations": observation[None]})[0][0]
        target = pose + about["action_scale"] * action
        for _ in range(round(about["control_period"] / model.opt.timestep)):
            torque = kp * (target - data.qpos[positions]) - kd * data.qvel[velocities]
            data.ctrl = scales * np.where(kp > 0, torque, target)
            mujoco.mj_step(model, data)
        tracked.append([*parts["linear_velocity"][:2], parts["angular_velocity"][2]])
        if viewer:
            viewer.sync()
            time.sleep(about["control_period"])
print("Mean velocity in the second half:", *np.mean(tracked[len(tracked) // 2 :], axis=0).round(3))
