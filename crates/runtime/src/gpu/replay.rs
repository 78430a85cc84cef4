//! Launches that are the same in every fit are recorded once and then replayed, which spares the host from
//! looking up each kernel and binding its arguments.

use cubecl::client::Graph;

use super::launcher::Launcher;

pub(super) struct Replay(Graph);

impl Replay {
    /// Does `launches` once, and records them. They must keep every buffer that they use for as long as the replay
    /// lasts. There is no replay if the device has failed, which the next read then reports.
    pub fn record(launcher: &Launcher, launches: impl Fn() + Sync) -> Option<Self> {
        let client = &launcher.client;
        let record = || {
            let prepared = client.graph_prepare();
            launches();
            prepared.ok()?;
            client.start_capture().ok()?;
            launches();
            client.stop_capture().ok()
        };
        // Launches of another thread on the same stream would be recorded too.
        client.exclusive(record).ok().flatten().map(Self)
    }

    pub fn launch(&self, launcher: &Launcher) {
        // CubeCL marks the buffer of a launch that failed, for the next read to report. A replay would clear that mark.
        if launcher.client.check([&launcher.memory]).is_ok() {
            // SAFETY: the buffers outlive the replay, and the launcher keeps all work on them in one stream. A failure
            // marks the buffer.
            let _ = unsafe { self.0.replay() };
        }
    }
}
