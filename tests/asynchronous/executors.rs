//! The library asks nothing of the caller's executor but a waker.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use futures_util::StreamExt;
use futures_util::future::join_all;
use testkit::eventually;
use tokio::runtime::{Builder, Runtime};

use super::*;

/// Neither has sockets or timers.
fn both_runtimes() -> [Runtime; 2] {
    [Builder::new_current_thread().build(), Builder::new_multi_thread().worker_threads(2).build()]
        .map(Result::unwrap)
}

/// Spawning it shows that every future and stream is `Send`.
async fn use_everything(client: AsyncClient) -> redlock::Result<()> {
    let mut events = client.observe()?;
    let lock = client.acquire_with("a", LONG, NO_WAIT, &Options::new().shared()).await?;
    lock.upgrade(NO_WAIT).await?;
    lock.downgrade().await?;
    lock.extend(LONG).await?;
    lock.check().await?;
    assert_eq!(events.next().await.unwrap().name, b"a");
    assert_eq!(client.list("", false)?.next().await.unwrap()?.name, b"a");
    let host = client.inspect("a").await?.holders.remove(0).host;
    assert!(!client.force_release_holder("a", 0, &host).await?);
    lock.detach();
    client.adopt("a", lock.token(), &Options::new()).await?.release().await?;
    assert!(!client.force_release("a", false).await?);
    client
        .synchronized("a", LONG, NO_WAIT, &Options::new(), async |lock| lock.check().await)
        .await?
}

#[test]
fn one_client_serves_both_of_tokios_runtimes_and_outlasts_them() {
    let (_server, client, _) = start();
    for runtime in both_runtimes() {
        runtime.block_on(runtime.spawn(use_everything(client.clone()))).unwrap().unwrap();
    }
    block_on(use_everything(client)).unwrap();
}

#[test]
fn tasks_take_turns_on_both_runtimes() {
    let (_server, client, _) = start();
    for runtime in both_runtimes() {
        let total = Arc::new(AtomicUsize::new(0));
        let tasks = (0..50).map(|_| {
            let (client, total) = (client.clone(), total.clone());
            runtime.spawn(async move {
                let lock = client.acquire("a", LONG, LONG).await.unwrap();
                let seen = total.load(SeqCst);
                lock.check().await.unwrap();
                total.store(seen + 1, SeqCst);
            })
        });
        runtime.block_on(join_all(tasks)).into_iter().for_each(Result::unwrap);
        assert_eq!(total.load(SeqCst), 50);
    }
}

#[test]
fn renewal_goes_on_while_the_callers_runtime_is_blocked() {
    let (_server, client, _) = start();
    Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let (ttl, options) = (Duration::from_secs(3), Options::new().renew());
        let lock = client.acquire_with("a", ttl, NO_WAIT, &options).await.unwrap();
        eventually("it has outlasted its ttl", || client.counters().renewed > 3);
        lock.release().await.unwrap();
    });
}

#[test]
fn the_wait_counts_from_the_first_poll() {
    let (_server, client, witness) = start();
    let _held = witness.acquire("a", LONG, NO_WAIT).unwrap();
    let wait = Duration::from_millis(200);
    let call = client.acquire("a", LONG, wait);
    thread::sleep(wait);
    let began = std::time::Instant::now();
    assert_eq!(block_on(call).unwrap_err().kind(), redlock::ErrorKind::Busy);
    assert!(began.elapsed() >= wait);
}

#[test]
#[cfg(target_os = "linux")]
fn ten_thousand_waiting_tasks_take_no_thread_each() {
    const TASKS: u64 = 10_000;
    let (_server, client, witness) = start();
    let lock = take(&client, &Options::new());
    let runtime = Builder::new_multi_thread().worker_threads(1).build().unwrap();
    for task in 1..=TASKS {
        let client = client.clone();
        runtime.spawn(async move { client.acquire("a", LONG, Duration::MAX).await });
        // In steps, since the tests beside this one share the library's thread.
        if task % 250 == 0 {
            eventually("all queue", || waiters(&witness) == task);
        }
    }
    // The other tests have some too.
    assert!(std::fs::read_dir("/proc/self/task").unwrap().count() < 100);
    block_on(lock.check()).unwrap();
    drop(runtime);
    eventually("all have left", || waiters(&witness) == 0);
}

#[test]
fn lost_ends_with_the_reason_for_everyone_who_awaits_it() {
    let (_server, client, witness) = start();
    let lock = take(&client, &Options::new());
    drop(started(lock.lost()));
    let (first, second) = (started(lock.lost()), started(lock.lost()));
    assert!(witness.force_release("a", false).unwrap());
    let reason = block_on(lock.check()).unwrap_err().to_string();
    for lost in [block_on(first), block_on(second), block_on(lock.lost())] {
        assert_eq!(lost.to_string(), reason);
    }
}

#[test]
fn lost_ends_at_a_release_too() {
    let (_server, client, _) = start();
    let lock = take(&client, &Options::new());
    let lost = started(lock.lost());
    block_on(lock.release()).unwrap();
    assert!(block_on(lost).to_string().contains("released"));
}
