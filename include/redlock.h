/*
 * libredlock: distributed locks on Redis.
 *
 * - A function that can fail returns a redlock_status. With any status but
 *   REDLOCK_OK and REDLOCK_PENDING it stores an error in *error, which the
 *   caller frees; otherwise it stores NULL. `error` may be NULL.
 * - A function that creates an object stores NULL when it fails.
 * - Names, tokens and owners are a pointer and a length: 1 to 65536 of any bytes.
 * - Times are milliseconds, unless a name ends in _us. A ttl is 10 ms to 366 days.
 * - Objects may be freed in any order, and freeing NULL does nothing. No other
 *   thread may be using the object that is freed.
 * - After fork, the child may go on using a client. The locks, calls, lists, observers and
 *   event queues that it inherited stay the parent's: it can only free them,
 *   which changes nothing in Redis.
 * - The library prints nothing, handles no signal, and starts a thread only
 *   when there is work for the background, or a host name to look up.
 */

#ifndef REDLOCK_H
#define REDLOCK_H

/* Generated from src/ffi by `cargo check --features headers`. Do not edit. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 How a call ended. The numbers never change; later releases may add more.
 */
typedef enum {
  REDLOCK_OK = 0,
  /*
   Someone else holds the lock, and the wait, if any, ran out.
   */
  REDLOCK_BUSY = 1,
  /*
   The lock is not held by this handle any more. Stop the work it guards.
   */
  REDLOCK_LOST = 2,
  /*
   Redis could not be reached or refused the request.
   */
  REDLOCK_UNAVAILABLE = 3,
  /*
   An argument or the URL is wrong. Trying again will not help.
   */
  REDLOCK_INVALID = 4,
  /*
   A defect in the library, or the system denied it a resource.
   */
  REDLOCK_INTERNAL = 5,
  /*
   From redlock_call_wait only: the call is not done yet.
   */
  REDLOCK_PENDING = 6,
} redlock_status;

typedef enum {
  /*
   The queue is empty.
   */
  REDLOCK_EVENT_NONE = 0,
  /*
   A call is done; redlock_call_wait gives its result.
   */
  REDLOCK_EVENT_DONE = 1,
  /*
   A lock is lost; redlock_lock_valid gives the reason.
   */
  REDLOCK_EVENT_LOST = 2,
} redlock_event;

/*
 What is at a name.
 */
typedef enum {
  REDLOCK_KIND_FREE = 0,
  REDLOCK_KIND_EXCLUSIVE = 1,
  REDLOCK_KIND_SHARED = 2,
  /*
   A key that this library did not write: another library's lock, or no lock at all.
   */
  REDLOCK_KIND_FOREIGN = 3,
} redlock_kind;

/*
 Why a holder has its name. Later releases may add more.
 */
typedef enum {
  /*
   Its process has acquired or adopted the lock.
   */
  REDLOCK_HOLDER_HOLDING = 0,
  /*
   Its process is the next waiter, and has a moment to claim the lock.
   */
  REDLOCK_HOLDER_RESERVED = 1,
  /*
   No process keeps the lock: `redlock acquire` took it, and it lasts for its ttl.
   */
  REDLOCK_HOLDER_UNATTENDED = 2,
  /*
   It was released or its ttl has run out. Only its at-least time keeps the name taken.
   */
  REDLOCK_HOLDER_AT_LEAST = 3,
} redlock_holder_state;

/*
 What a report tells of. Later releases may add more.
 */
typedef enum {
  /*
   The report is NULL.
   */
  REDLOCK_REPORT_NONE = 0,
  /*
   An acquire succeeded. The duration is the time waited.
   */
  REDLOCK_REPORT_ACQUIRED = 1,
  /*
   An acquire ended as busy. The duration is the time waited.
   */
  REDLOCK_REPORT_BUSY = 2,
  /*
   A lock was released. The duration is the time held.
   */
  REDLOCK_REPORT_RELEASED = 3,
  /*
   A name was found lost, for the reason given. The duration is the time held.
   */
  REDLOCK_REPORT_LOST = 4,
  /*
   Redis stopped answering, for the reason given.
   */
  REDLOCK_REPORT_AWAY = 5,
  /*
   Redis answers again. The duration is the time that it was away.
   */
  REDLOCK_REPORT_BACK = 6,
} redlock_report_kind;

/*
 What redlock_client_counter counts.
 */
typedef enum {
  /*
   Acquires that succeeded.
   */
  REDLOCK_COUNTER_ACQUIRED = 0,
  /*
   Acquires that ended as busy.
   */
  REDLOCK_COUNTER_BUSY = 1,
  /*
   Names that were found lost while they should have been held.
   */
  REDLOCK_COUNTER_LOST = 2,
  /*
   Automatic renewals that succeeded.
   */
  REDLOCK_COUNTER_RENEWED = 3,
  /*
   Acquires, releases, extensions, checks and renewals that found Redis unavailable.
   */
  REDLOCK_COUNTER_ERRORS = 4,
  /*
   Time that acquires spent waiting for busy locks.
   */
  REDLOCK_COUNTER_WAITED_MS = 5,
} redlock_counter;

typedef enum {
  /*
   This header's ABI version. It rises when a release adds to the ABI.
   */
  REDLOCK_ABI_VERSION = 3,
} redlock_abi;

/*
 A request that is under way, such as an acquire. It advances only
 inside redlock_call_wait, until redlock_call_notify leaves it to the library's
 thread. One thread at a time may use it.
 */
typedef struct redlock_call redlock_call;

/*
 The way to one Redis deployment. Share it: it is safe across threads and fork.
 */
typedef struct redlock_client redlock_client;

/*
 Why a call failed. It never changes, so threads may share it.
 */
typedef struct redlock_error redlock_error;

/*
 A queue of events behind one descriptor. Threads and clients may share it.
 */
typedef struct redlock_events redlock_events;

/*
 The state of a lock at one moment. It never changes, so threads may share it.
 */
typedef struct redlock_info redlock_info;

/*
 A walk over locks. One thread at a time may use it.
 */
typedef struct redlock_list redlock_list;

/*
 An acquired lock. Threads may share it.
 */
typedef struct redlock_lock redlock_lock;

/*
 A queue of what happens to one client's locks. It holds 4096 reports; later ones
 are dropped until there is room, so a slow reader delays nothing. Threads may share it.
 */
typedef struct redlock_observer redlock_observer;

/*
 Choices for an acquire, which copies what it needs. The setters cannot fail:
 the acquire reports a bad value. Threads may share options that none changes.
 */
typedef struct redlock_options redlock_options;

/*
 One thing that happened. It never shows a token. Threads may share it.
 */
typedef struct redlock_report redlock_report;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/*
 Waits up to `wait_ms` (-1 has no limit), and gives REDLOCK_PENDING or, once,
 the call's result. An acquire or an adoption stores its handle in `*lock`; other
 calls may pass NULL. A waiter keeps its place in the queue between two waits, but others
 may pass it after a gap of more than half a second. For hundreds of calls use
 redlock_call_notify: a client has at most 512 acquire requests under way, and
 those of calls that nobody waits for stay so.
 */
redlock_status redlock_call_wait(redlock_call *call,
                                 int64_t wait_ms,
                                 redlock_lock **lock,
                                 redlock_error **error);

/*
 Hands over the result of an inspection or of a list's step, which the caller frees, once
 redlock_call_wait has given REDLOCK_OK. It is NULL at a list's end, for any other call,
 and the second time.
 */
redlock_info *redlock_call_info(redlock_call *call);

/*
 Whether a forced release found anything to free, once redlock_call_wait has given
 REDLOCK_OK. It is false for any other call.
 */
bool redlock_call_was_held(const redlock_call *call);

/*
 Lets the call go on in the background. When it is done, `events` gets
 REDLOCK_EVENT_DONE with `tag`, and redlock_call_wait returns at once.
 */
redlock_status redlock_call_notify(redlock_call *call,
                                   const redlock_events *events,
                                   uint64_t tag,
                                   redlock_error **error);

/*
 Cancels the call if it is not done, and frees it. A cancelled acquire leaves
 the queue, and a lock that was not collected is released, both in the background.
 */
void redlock_call_free(redlock_call *call);

/*
 If the lock is lost before it is released, `events` gets REDLOCK_EVENT_LOST
 with `tag`. For a ttl that runs out, that is before anyone else can acquire.
 */
redlock_status redlock_lock_notify(const redlock_lock *lock,
                                   const redlock_events *events,
                                   uint64_t tag,
                                   redlock_error **error);

redlock_status redlock_events_new(redlock_events **events, redlock_error **error);

/*
 A descriptor that is readable while the queue has events; -1 for NULL or in a
 forked child. Only poll it: do not read, write or close it.
 */
int redlock_events_fd(const redlock_events *events);

/*
 Takes the next event and stores its tag, without blocking. It passes over the
 events of calls and locks that have been freed, so a tag may be a pointer.
 */
redlock_event redlock_events_next(const redlock_events *events, uint64_t *tag);

void redlock_events_free(redlock_events *events);

/*
 Checks the URL and makes a client. It connects on first use, and again
 whenever it must.
 */
redlock_status redlock_client_new(const char *url, redlock_client **client, redlock_error **error);

/*
 Like redlock_client_new, but all such clients with one URL share their
 connections, counters and events, which outlast them. It is for hosts that forget
 their objects between requests. Each call closes the connections of URLs that have no
 client and were not asked for in a minute, and of all such but the 16 latest.
 */
redlock_status redlock_client_persistent(const char *url,
                                         redlock_client **client,
                                         redlock_error **error);

/*
 Like redlock_client_persistent, but only the clients that one thread asks for share
 anything, and each thread keeps its own 16 latest. It is for hosts that serve a request
 on each thread, so that an observer hears only of its own request's locks.
 */
redlock_status redlock_client_per_thread(const char *url,
                                         redlock_client **client,
                                         redlock_error **error);

/*
 A total for this process. `counter` is a redlock_counter; any other gives 0.
 */
uint64_t redlock_client_counter(const redlock_client *client, int counter);

/*
 Waits for the work that the client has left in the background: with release=background
 in the URL, the releases that are under way; and the clean-up after cancelled calls, for
 half a second at most. Call it before _exit or exec.
 */
void redlock_client_flush(const redlock_client *client);

/*
 Its locks and calls go on working. It first waits as redlock_client_flush does.
 */
void redlock_client_free(redlock_client *client);

/*
 The library's release, such as "1.1.0".
 */
const char *redlock_version(void);

/*
 The library's ABI version. It serves programs built for this one or a lower one.
 */
uint32_t redlock_abi_version(void);

/*
 One line of UTF-8 that names the cause and never contains a password. It
 lasts until the error is freed. For NULL it is "".
 */
const char *redlock_error_message(const redlock_error *error);

void redlock_error_free(redlock_error *error);

/*
 Says who holds a name, for how long, and how many wait for it.
 */
redlock_status redlock_inspect(const redlock_client *client,
                               const char *name,
                               size_t name_len,
                               redlock_info **info,
                               redlock_error **error);

/*
 Frees a lock whoever holds it, and wakes the next waiter. `*was_held`, which
 may be NULL, says whether there was one. A key that is not recognisably a lock
 gives REDLOCK_INVALID, unless `foreign` allows deleting it.
 */
redlock_status redlock_force_release(const redlock_client *client,
                                     const char *name,
                                     size_t name_len,
                                     bool foreign,
                                     bool *was_held,
                                     redlock_error **error);

/*
 Like redlock_force_release, but frees only what the holder with that process id
 and machine has. If it has nothing, nothing changes and `*was_held` is false.
 */
redlock_status redlock_force_release_holder(const redlock_client *client,
                                            const char *name,
                                            size_t name_len,
                                            int64_t pid,
                                            const char *host,
                                            bool *was_held,
                                            redlock_error **error);

/*
 Starts a walk over the held locks whose names start with `prefix`, which may
 be empty. They come in no order, and now and then twice. Another library's
 lock is listed if it has waiters; `foreign` adds every string with a ttl.
 */
redlock_status redlock_list_new(const redlock_client *client,
                                const char *prefix,
                                size_t prefix_len,
                                bool foreign,
                                redlock_list **list,
                                redlock_error **error);

/*
 Stores the next lock in `*info`, or NULL at the end. An error ends the walk.
 */
redlock_status redlock_list_next(redlock_list *list, redlock_info **info, redlock_error **error);

void redlock_list_free(redlock_list *list);

/*
 The name. It has a NUL after it and lasts until `info` is freed. `len` may be NULL.
 */
const char *redlock_info_name(const redlock_info *info, size_t *len);

redlock_kind redlock_info_kind(const redlock_info *info);

/*
 The time left; -1 if the lock is free or never expires.
 */
int64_t redlock_info_ttl_ms(const redlock_info *info);

/*
 A semaphore's limit, or 0.
 */
int64_t redlock_info_limit(const redlock_info *info);

/*
 How many permits its shared holders have together.
 */
int64_t redlock_info_permits(const redlock_info *info);

/*
 The length of the queue, with dead waiters that have not reached its front.
 */
size_t redlock_info_waiters(const redlock_info *info);

/*
 The number of holders; 0 for a free or foreign lock.
 */
size_t redlock_info_holders(const redlock_info *info);

/*
 A holder's machine, until `info` is freed; NULL past the last holder.
 */
const char *redlock_info_holder_host(const redlock_info *info, size_t index);

/*
 A holder's process id; 0 past the last holder.
 */
int64_t redlock_info_holder_pid(const redlock_info *info, size_t index);

/*
 The time left on a holder's own hold; 0 past the last holder.
 */
int64_t redlock_info_holder_ttl_ms(const redlock_info *info, size_t index);

/*
 A holder's label; NULL if it has none. It has a NUL after it and lasts until
 `info` is freed. `len` may be NULL.
 */
const char *redlock_info_holder_label(const redlock_info *info, size_t index, size_t *len);

/*
 For how long a holder has held the lock; -1 if that is not known, as without a label.
 */
int64_t redlock_info_holder_held_ms(const redlock_info *info, size_t index);

/*
 How many of a semaphore's permits a holder has; 1 for any other lock, and 0 past the
 last holder.
 */
int64_t redlock_info_holder_permits(const redlock_info *info, size_t index);

/*
 Why a holder has its name; REDLOCK_HOLDER_HOLDING past the last holder.
 */
redlock_holder_state redlock_info_holder_state(const redlock_info *info, size_t index);

/*
 How many waiters the next functions describe: the first 100, in order.
 */
size_t redlock_info_queue(const redlock_info *info);

/*
 A waiter's machine, until `info` is freed; NULL past the last waiter.
 */
const char *redlock_info_waiter_host(const redlock_info *info, size_t index);

/*
 A waiter's process id; 0 past the last waiter.
 */
int64_t redlock_info_waiter_pid(const redlock_info *info, size_t index);

/*
 A waiter's label, as redlock_info_holder_label gives a holder's.
 */
const char *redlock_info_waiter_label(const redlock_info *info, size_t index, size_t *len);

/*
 For how long a waiter has waited; -1 if that is not known, as for an upgrade or a
 client of release 1.1, and past the last waiter.
 */
int64_t redlock_info_waiter_waited_ms(const redlock_info *info, size_t index);

/*
 What a waiter waits for, exclusive or shared; REDLOCK_KIND_FREE past the last waiter.
 */
redlock_kind redlock_info_waiter_mode(const redlock_info *info, size_t index);

void redlock_info_free(redlock_info *info);

/*
 Takes a lock for `ttl_ms`, waiting its turn for up to `wait_ms`: 0 tries once,
 and -1 has no limit. `options` may be NULL. Gives REDLOCK_BUSY if the lock is
 still held by then.
 */
redlock_status lock_acquire(const redlock_client *client,
                            const char *name,
                            size_t name_len,
                            int64_t ttl_ms,
                            int64_t wait_ms,
                            const redlock_options *options,
                            redlock_lock **lock,
                            redlock_error **error);

/*
 Frees the lock and wakes the next waiter. Gives REDLOCK_LOST if the lock did
 not last until now. After REDLOCK_UNAVAILABLE it may be called again, and is
 also retried in the background. After a success it does nothing.
 */
redlock_status lock_release(const redlock_lock *lock, redlock_error **error);

/*
 Makes the lock last `ttl_ms` from now, and renewals ask for the same. It never
 revives a lost lock, nor shortens one that other handles have re-entered.
 */
redlock_status lock_extend(const redlock_lock *lock, int64_t ttl_ms, redlock_error **error);

/*
 Makes a shared hold exclusive, waiting for up to `wait_ms` until it is the only
 share. Gives REDLOCK_BUSY if others remain, and at once if one of them waits to
 upgrade too. After any failure but REDLOCK_LOST it still has its share. A lock with
 a fence gets a new one. An exclusive hold stays as it is.
 */
redlock_status lock_upgrade(const redlock_lock *lock, int64_t wait_ms, redlock_error **error);

/*
 Makes an exclusive hold the share that it was, or else a reader's, with no gap.
 A shared hold stays as it is. After REDLOCK_UNAVAILABLE it counts as shared, and
 Redis is told in the background.
 */
redlock_status lock_downgrade(const redlock_lock *lock, redlock_error **error);

/*
 Takes over the lock that `token` holds, as from another process that detached
 it. `options` is NULL, or asks for renewal only. Gives REDLOCK_LOST if the
 token does not hold the name. The handle has this one name, and no fence.
 */
redlock_status redlock_adopt(const redlock_client *client,
                             const char *name,
                             size_t name_len,
                             const char *token,
                             size_t token_len,
                             const redlock_options *options,
                             redlock_lock **lock,
                             redlock_error **error);

/*
 The name; of several, the first that was given. It has a NUL after it and
 lasts until the handle is freed. `len` may be NULL.
 */
const char *redlock_lock_name(const redlock_lock *lock, size_t *len);

/*
 The secret that adopts this lock. It has a NUL after it and lasts until the
 handle is freed. `len` may be NULL.
 */
const char *redlock_lock_token(const redlock_lock *lock, size_t *len);

/*
 The fence, or 0 if none was asked for.
 */
int64_t redlock_lock_fence(const redlock_lock *lock);

/*
 How many names the lock has. The next two functions describe them, sorted by key.
 */
size_t redlock_lock_keys(const redlock_lock *lock);

/*
 A name's whole key in Redis, the URL's prefix included; NULL past the last one. It has
 a NUL after it and lasts until the handle is freed. `len` may be NULL.
 */
const char *redlock_lock_key(const redlock_lock *lock, size_t index, size_t *len);

/*
 A name's present fence; 0 if none was asked for, and past the last name. It is above the
 lock's own once the owner has re-entered this name together with others.
 */
int64_t redlock_lock_key_fence(const redlock_lock *lock, size_t index);

/*
 Whether the lock is now exclusive or shared, which does not say that it is valid.
 */
redlock_kind redlock_lock_kind(const redlock_lock *lock);

/*
 How long the lock may still be relied on; 0 once it is lost or released.
 */
int64_t redlock_lock_remaining_ms(const redlock_lock *lock);

/*
 Gives REDLOCK_LOST and the reason if the lock is lost or released. It sends nothing.
 */
redlock_status redlock_lock_valid(const redlock_lock *lock, redlock_error **error);

/*
 Like redlock_lock_valid, and Redis confirms that it has the token.
 */
redlock_status redlock_lock_check(const redlock_lock *lock, redlock_error **error);

/*
 Stops renewal and lets the lock outlive the handle, which still works.
 */
void redlock_lock_detach(const redlock_lock *lock);

/*
 Stops renewal within a second once there is no file at `path`. It is for a host
 that may end a request without running any code, but deletes its temporary files.
 */
redlock_status redlock_lock_renew_while(const redlock_lock *lock,
                                        const char *path,
                                        size_t path_len,
                                        redlock_error **error);

/*
 Frees the handle. If the lock is still held and not detached, it releases it first.
 */
void redlock_lock_free(redlock_lock *lock);

/*
 Starts to observe `client` in this process.
 */
redlock_status redlock_observer_new(const redlock_client *client,
                                    redlock_observer **observer,
                                    redlock_error **error);

/*
 A descriptor that is readable while there are reports; -1 for NULL or in a
 forked child. Only poll it: do not read, write or close it.
 */
int redlock_observer_fd(const redlock_observer *observer);

/*
 Takes the next report, which the caller frees, or gives NULL. It does not block.
 */
redlock_report *redlock_observer_next(const redlock_observer *observer);

void redlock_observer_free(redlock_observer *observer);

redlock_report_kind redlock_report_what(const redlock_report *report);

/*
 The lock's name; "" when Redis goes away or comes back. It has a NUL after it and
 lasts until the report is freed. `len` may be NULL.
 */
const char *redlock_report_name(const redlock_report *report, size_t *len);

/*
 The lock's label, or "", as redlock_report_name gives its name.
 */
const char *redlock_report_label(const redlock_report *report, size_t *len);

/*
 Why the lock was lost or Redis is away, or "". It lasts until the report is freed.
 */
const char *redlock_report_reason(const redlock_report *report);

/*
 The time waited, held or away, in microseconds: most acquires take less than 1 ms.
 */
int64_t redlock_report_duration_us(const redlock_report *report);

/*
 How many reports before this one were dropped because the queue was full.
 */
uint64_t redlock_report_missed(const redlock_report *report);

void redlock_report_free(redlock_report *report);

/*
 No choices made: the hold is exclusive and ends at its ttl.
 */
redlock_options *redlock_options_new(void);

/*
 Renews the lease in the background, a third of the way through each ttl.
 */
void redlock_options_renew(redlock_options *options);

/*
 Renews, but for no longer than this, which must be at least the ttl.
 */
void redlock_options_max_hold(redlock_options *options, int64_t max_hold_ms);

/*
 Keeps the name taken for this long from the acquire, even if its holder releases
 it sooner or dies. The handle is still valid only for its ttl.
 */
void redlock_options_at_least(redlock_options *options, int64_t at_least_ms);

/*
 Gives the lock a fence: a number that rises with each holder of the name.
 */
void redlock_options_fence(redlock_options *options);

/*
 Shares the lock with other shared holders, as readers do.
 */
void redlock_options_shared(redlock_options *options);

/*
 Shares the lock among at most `limit` holders, 1 to 1000000: a semaphore.
 */
void redlock_options_limit(redlock_options *options, int64_t limit);

/*
 Takes this many of a semaphore's permits, all or none: 1 to 1000, and at most its limit.
 */
void redlock_options_permits(redlock_options *options, int64_t permits);

/*
 Lets this hold's limit differ from that of the present holders. While they
 disagree, the lowest limit applies.
 */
void redlock_options_flexible_limit(redlock_options *options);

/*
 Shows up to 256 bytes, and the time held, to whoever inspects the lock.
 An empty label shows only the time.
 */
void redlock_options_label(redlock_options *options, const char *label, size_t label_len);

/*
 Stores this token instead of a random one. Exclusive holds only.
 */
void redlock_options_token(redlock_options *options, const char *token, size_t token_len);

/*
 Allows re-entry: if this owner already holds the name through this client,
 the acquire succeeds at once, and the last release frees it.
 */
void redlock_options_owner(redlock_options *options, const char *owner, size_t owner_len);

/*
 Adds a name, up to 1000 in all. The acquire takes all of its names or none.
 */
void redlock_options_also(redlock_options *options, const char *name, size_t name_len);

void redlock_options_free(redlock_options *options);

/*
 lock_acquire as a call. The wait counts from now.
 */
redlock_status redlock_acquire_start(const redlock_client *client,
                                     const char *name,
                                     size_t name_len,
                                     int64_t ttl_ms,
                                     int64_t wait_ms,
                                     const redlock_options *options,
                                     redlock_call **call,
                                     redlock_error **error);

/*
 lock_release as a call.
 */
redlock_status redlock_release_start(const redlock_lock *lock,
                                     redlock_call **call,
                                     redlock_error **error);

/*
 lock_extend as a call.
 */
redlock_status redlock_extend_start(const redlock_lock *lock,
                                    int64_t ttl_ms,
                                    redlock_call **call,
                                    redlock_error **error);

/*
 lock_upgrade as a call. Cancelling it leaves the share as it was.
 */
redlock_status redlock_upgrade_start(const redlock_lock *lock,
                                     int64_t wait_ms,
                                     redlock_call **call,
                                     redlock_error **error);

/*
 lock_downgrade as a call.
 */
redlock_status redlock_downgrade_start(const redlock_lock *lock,
                                       redlock_call **call,
                                       redlock_error **error);

/*
 redlock_lock_check as a call.
 */
redlock_status redlock_check_start(const redlock_lock *lock,
                                   redlock_call **call,
                                   redlock_error **error);

/*
 redlock_adopt as a call. Cancelling it leaves the lock as it was.
 */
redlock_status redlock_adopt_start(const redlock_client *client,
                                   const char *name,
                                   size_t name_len,
                                   const char *token,
                                   size_t token_len,
                                   const redlock_options *options,
                                   redlock_call **call,
                                   redlock_error **error);

/*
 redlock_inspect as a call. redlock_call_info gives its result.
 */
redlock_status redlock_inspect_start(const redlock_client *client,
                                     const char *name,
                                     size_t name_len,
                                     redlock_call **call,
                                     redlock_error **error);

/*
 redlock_list_next as a call. redlock_call_info gives its result. A list takes one call
 at a time, until redlock_call_wait has given that call's result. Cancelling the call ends
 the walk: any further step gives REDLOCK_INVALID.
 */
redlock_status redlock_list_next_start(redlock_list *list,
                                       redlock_call **call,
                                       redlock_error **error);

/*
 redlock_force_release as a call. redlock_call_was_held gives its result. One that is
 cancelled may still free the lock.
 */
redlock_status redlock_force_release_start(const redlock_client *client,
                                           const char *name,
                                           size_t name_len,
                                           bool foreign,
                                           redlock_call **call,
                                           redlock_error **error);

/*
 redlock_force_release_holder as a call. redlock_call_was_held gives its result.
 */
redlock_status redlock_force_release_holder_start(const redlock_client *client,
                                                  const char *name,
                                                  size_t name_len,
                                                  int64_t pid,
                                                  const char *host,
                                                  redlock_call **call,
                                                  redlock_error **error);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* REDLOCK_H */
