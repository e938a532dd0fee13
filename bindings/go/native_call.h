// A request that is answered promptly takes one cgo call. Results are returned by
// value, which keeps Go from allocating.

#include <redlock.h>

typedef struct {
    redlock_status status;
    redlock_call *call; // while the status is REDLOCK_PENDING
    redlock_error *error;
    redlock_lock *lock;
    const char *token;
    size_t token_len;
    int64_t fence;
    redlock_info *info;
    bool was_held;
} outcome;

enum { NOT_DRIVEN = -1 };

static inline outcome take_success(outcome out) {
    if (out.lock) {
        out.token = redlock_lock_token(out.lock, &out.token_len);
        out.fence = redlock_lock_fence(out.lock);
    }
    out.info = redlock_call_info(out.call);
    out.was_held = redlock_call_was_held(out.call);
    return out;
}

// Drives a call that has started, and frees it if it is done.
static inline outcome advance(outcome out, int64_t drive_ms) {
    if (out.status != REDLOCK_OK) return out;
    out.status = REDLOCK_PENDING;
    if (drive_ms != NOT_DRIVEN) out.status = redlock_call_wait(out.call, drive_ms, &out.lock, &out.error);
    if (out.status == REDLOCK_OK) out = take_success(out);
    if (out.status != REDLOCK_PENDING) redlock_call_free(out.call);
    return out;
}
