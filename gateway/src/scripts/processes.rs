//! A new process for each script. Starting one takes longer than most scripts, so it is done ahead.

use std::io;
use std::time::Duration;

use parking_lot::Mutex;
use regate_process::{Child, Command, Streams};
use tokio::task::JoinHandle;

/// A short script ends in this time, and then does not share the processor with the next one's start.
const HEAD_START: Duration = Duration::from_millis(2);

type Started = io::Result<(Child, Streams)>;

/// Holds no process until the first script has run.
#[derive(Default)]
pub struct Processes {
    spare: Mutex<Option<JoinHandle<Started>>>,
}

impl Processes {
    /// One that has been told nothing yet.
    pub async fn take(&self) -> Started {
        let spare = self.spare.lock().take();
        let started = if let Some(starting) = spare
            && let Ok(Ok((child, streams))) = starting.await
            && child.status().is_none()
        {
            (child, streams)
        } else {
            spawn().await?
        };
        self.spare.lock().get_or_insert_with(|| {
            tokio::spawn(async {
                tokio::time::sleep(HEAD_START).await;
                spawn().await
            })
        });
        Ok(started)
    }
}

async fn spawn() -> Started {
    Command::new(Command::own_executable()?).arg("script-worker").env_clear().current_dir("/").spawn().await
}
