//! Running a future under a lock.

use std::future::pending;

use redlock::{ErrorKind, Result};
use testkit::eventually;

use super::*;

async fn under<T>(client: &AsyncClient, work: impl AsyncFnOnce(&AsyncLock) -> T) -> Result<T> {
    client.synchronized("a", LONG, NO_WAIT, &Options::new(), work).await
}

#[test]
fn the_work_runs_under_the_lock_or_not_at_all() {
    let (server, client, witness) = start();
    assert!(block_on(under(&client, async |_| server.exists("a"))).unwrap());
    let _held = witness.acquire("a", LONG, NO_WAIT).unwrap();
    let busy = block_on(under(&client, async |_| panic!("it ran without the lock")));
    assert_eq!(busy.map(drop::<()>).unwrap_err().kind(), ErrorKind::Busy);
}

#[test]
fn work_that_waits_is_dropped_when_the_ttl_runs_out() {
    let (_server, client, _) = start();
    let (owned, options) = (Arc::new(()), Options::new());
    let kept = owned.clone();
    let work = async move |lock: &AsyncLock| {
        let _kept = kept;
        let _ = lock.extend(Duration::from_millis(100)).await;
        pending::<()>().await;
    };
    let error = block_on(client.synchronized("a", LONG, NO_WAIT, &options, work)).unwrap_err();
    assert_eq!((error.kind(), Arc::strong_count(&owned)), (ErrorKind::Lost, 1));
}

#[test]
fn work_that_is_ready_to_go_on_does_not_once_the_lock_is_lost() {
    let (_server, client, witness) = start();
    let result = block_on(under(&client, async |lock| {
        witness.force_release("a", false).unwrap();
        let _ = lock.check().await;
        panic!("it went on without the lock")
    }));
    assert_eq!(result.map(drop::<()>).unwrap_err().kind(), ErrorKind::Lost);
}

#[test]
fn a_loss_that_only_the_release_finds_is_an_error() {
    let (_server, client, witness) = start();
    let result = block_on(under(&client, async |_| witness.force_release("a", false).unwrap()));
    assert_eq!(result.unwrap_err().kind(), ErrorKind::Lost);
}

#[test]
fn the_work_may_release_or_detach_its_lock() {
    let (server, client, _) = start();
    let early = under(&client, async |lock| {
        lock.release().await.unwrap();
        client.inspect("a").await.unwrap().holders.len()
    });
    assert_eq!(block_on(early).unwrap(), 0);
    block_on(under(&client, async |lock| lock.detach())).unwrap();
    assert!(server.exists("a"));
}

#[test]
fn dropping_the_call_during_the_work_releases_the_lock() {
    let (server, client, _) = start();
    let mut call = answered(under(&client, async |_| pending::<()>().await));
    assert!(call.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    assert_eq!(client.counters().acquired, 1);
    drop(call);
    eventually("the name is free", || !server.exists("a"));
}
