//! The Rust worker: rust-worker LIBRARY RUNTIME URL. driver/worker.go has the protocol.

use std::error::Error;
use std::time::{Duration, Instant};

use tokio::runtime::Builder;

const TTL: Duration = Duration::from_secs(10);

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

#[derive(Clone)]
enum Library {
    Ours(redlock::AsyncClient),
    Rslock(rslock::LockManager),
}

impl Library {
    async fn cycle(&self, name: &str) -> Result<()> {
        match self {
            Self::Ours(client) => {
                client.acquire(name, TTL, Duration::ZERO).await?.release().await?
            }
            Self::Rslock(manager) => manager.unlock(&manager.lock(name, TTL).await?).await,
        }
        Ok(())
    }

    /// Each caller is a task, as each request of a service is.
    async fn cycles(&self, callers: u64, span: Duration, limit: u64) -> Result<(u64, Duration)> {
        let start = Instant::now();
        let tasks = Vec::from_iter((0..callers).map(|caller| {
            let (library, name) = (self.clone(), format!("rust:{caller}"));
            tokio::spawn(async move {
                let mut done = 0;
                while done < limit && start.elapsed() < span {
                    library.cycle(&name).await?;
                    done += 1;
                }
                Result::Ok(done)
            })
        }));
        let mut total = 0;
        for task in tasks {
            total += task.await??;
        }
        Ok((total, start.elapsed()))
    }
}

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [library, runtime, url] = &arguments[..] else {
        return Err("usage: rust-worker libredlock|rslock multi-thread|current-thread URL".into());
    };
    let library = match library.as_str() {
        "libredlock" => Library::Ours(redlock::AsyncClient::open(url)?),
        "rslock" => Library::Rslock(rslock::LockManager::new(vec![url.as_str()])),
        other => return Err(format!("there is no library {other}").into()),
    };
    let mut builder = match runtime.as_str() {
        "multi-thread" => Builder::new_multi_thread(),
        "current-thread" => Builder::new_current_thread(),
        other => return Err(format!("there is no runtime {other}").into()),
    };
    let runtime = builder.enable_all().build()?;

    println!();
    for line in std::io::stdin().lines() {
        let line = line?;
        let ["cycles", callers, span, limit] = Vec::from_iter(line.split(' '))[..] else {
            return Err(format!("there is no command {line}").into());
        };
        let span = Duration::from_nanos(span.parse()?);
        let (total, took) =
            runtime.block_on(library.cycles(callers.parse()?, span, limit.parse()?))?;
        println!("{total} {}", took.as_nanos());
    }
    Ok(())
}
