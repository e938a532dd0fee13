//! The host of one simulated client.

use std::io;
use std::sync::Mutex;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use crate::error::Result;
use crate::executor::{self, Clock, Driver, Pid, now, sleep};
use crate::host::{Address, Host, Job, JobId, Moment, Stream, Tls, locked};
use crate::network;
use crate::world::world;

/// As in tokio, a timer fires up to this late.
pub const TIMER_SLACK: Duration = Duration::from_millis(1);

pub struct Process {
    pub pid: Pid,
    pub clock: Clock,
    pub entropy: Mutex<fastrand::Rng>,
}

impl Process {
    fn true_span(&self, span: Duration) -> Duration {
        let late = Duration::from_micros(fastrand::u64(2..TIMER_SLACK.as_micros() as u64));
        self.clock.true_span(span) + late
    }
}

fn drive(pid: Pid, job: Job) {
    executor::start(
        pid,
        false,
        Box::pin(async move {
            let _driver = Driver::new(pid);
            job.await;
        }),
    );
}

impl Host for Process {
    fn connect<'a>(
        &'a self,
        address: &'a Address,
        _: Option<&'a Tls>,
    ) -> BoxFuture<'a, io::Result<Stream>> {
        let Address::Tcp(host, _) = address else { panic!("the model has no unix sockets") };
        Box::pin(network::connect(self.pid, host).map(|socket| Ok(Box::pin(socket?) as Stream)))
    }

    fn read_file<'a>(&'a self, _: &'a str) -> BoxFuture<'a, io::Result<Vec<u8>>> {
        Box::pin(async {
            sleep(world(|world| world.password_file_hangs_until).saturating_sub(now())).await;
            Ok(world(|world| world.password_file.clone()))
        })
    }

    fn now(&self) -> Moment {
        self.clock.reading(now())
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        Box::pin(sleep(self.true_span(duration)))
    }

    fn random(&self) -> Result<u128> {
        Ok(locked(&self.entropy).u128(..))
    }

    fn spawn(&self, job: Job) {
        executor::start(self.pid, true, job);
    }

    fn catch_up(&self) -> BoxFuture<'static, ()> {
        Box::pin(sleep(Duration::from_micros(1)))
    }

    fn finish(&self, job: Job) {
        drive(self.pid, job);
    }

    fn schedule(&self, at: Moment, job: Job) -> JobId {
        let (pid, due) = (self.pid, now() + self.true_span(at.saturating_sub(self.now())));
        (at, executor::at(due, move || drive(pid, job)) as u64)
    }

    fn unschedule(&self, (_, timer): JobId) {
        executor::cancel(timer as usize);
    }
}
