#define FFI_SCOPE "redlock"
#define FFI_LIB "libredlock.so.1"
typedef void *redlock_pointer;
typedef redlock_pointer redlock_cell[1];
/* Generated from src/ffi by `cargo check --features headers`. Do not edit. */
typedef enum {
  REDLOCK_OK = 0,
  REDLOCK_BUSY = 1,
  REDLOCK_LOST = 2,
  REDLOCK_UNAVAILABLE = 3,
  REDLOCK_INVALID = 4,
  REDLOCK_INTERNAL = 5,
  REDLOCK_PENDING = 6,
} redlock_status;
typedef enum {
  REDLOCK_EVENT_NONE = 0,
  REDLOCK_EVENT_DONE = 1,
  REDLOCK_EVENT_LOST = 2,
} redlock_event;
typedef enum {
  REDLOCK_KIND_FREE = 0,
  REDLOCK_KIND_EXCLUSIVE = 1,
  REDLOCK_KIND_SHARED = 2,
  REDLOCK_KIND_FOREIGN = 3,
} redlock_kind;
typedef enum {
  REDLOCK_HOLDER_HOLDING = 0,
  REDLOCK_HOLDER_RESERVED = 1,
  REDLOCK_HOLDER_UNATTENDED = 2,
  REDLOCK_HOLDER_AT_LEAST = 3,
} redlock_holder_state;
typedef enum {
  REDLOCK_REPORT_NONE = 0,
  REDLOCK_REPORT_ACQUIRED = 1,
  REDLOCK_REPORT_BUSY = 2,
  REDLOCK_REPORT_RELEASED = 3,
  REDLOCK_REPORT_LOST = 4,
  REDLOCK_REPORT_AWAY = 5,
  REDLOCK_REPORT_BACK = 6,
} redlock_report_kind;
typedef enum {
  REDLOCK_COUNTER_ACQUIRED = 0,
  REDLOCK_COUNTER_BUSY = 1,
  REDLOCK_COUNTER_LOST = 2,
  REDLOCK_COUNTER_RENEWED = 3,
  REDLOCK_COUNTER_ERRORS = 4,
  REDLOCK_COUNTER_WAITED_MS = 5,
} redlock_counter;
typedef enum {
  REDLOCK_ABI_VERSION = 3,
} redlock_abi;
typedef struct redlock_call redlock_call;
typedef struct redlock_client redlock_client;
typedef struct redlock_error redlock_error;
typedef struct redlock_events redlock_events;
typedef struct redlock_info redlock_info;
typedef struct redlock_list redlock_list;
typedef struct redlock_lock redlock_lock;
typedef struct redlock_observer redlock_observer;
typedef struct redlock_options redlock_options;
typedef struct redlock_report redlock_report;
redlock_status redlock_call_wait(redlock_call *call, int64_t wait_ms, redlock_lock **lock, redlock_error **error);
redlock_info *redlock_call_info(redlock_call *call);
bool redlock_call_was_held(const redlock_call *call);
redlock_status redlock_call_notify(redlock_call *call, const redlock_events *events, uint64_t tag, redlock_error **error);
void redlock_call_free(redlock_call *call);
redlock_status redlock_lock_notify(const redlock_lock *lock, const redlock_events *events, uint64_t tag, redlock_error **error);
redlock_status redlock_events_new(redlock_events **events, redlock_error **error);
int redlock_events_fd(const redlock_events *events);
redlock_event redlock_events_next(const redlock_events *events, uint64_t *tag);
void redlock_events_free(redlock_events *events);
redlock_status redlock_client_new(const char *url, redlock_client **client, redlock_error **error);
redlock_status redlock_client_persistent(const char *url, redlock_client **client, redlock_error **error);
redlock_status redlock_client_per_thread(const char *url, redlock_client **client, redlock_error **error);
uint64_t redlock_client_counter(const redlock_client *client, int counter);
void redlock_client_flush(const redlock_client *client);
void redlock_client_free(redlock_client *client);
const char *redlock_version(void);
uint32_t redlock_abi_version(void);
const char *redlock_error_message(const redlock_error *error);
void redlock_error_free(redlock_error *error);
redlock_status redlock_inspect(const redlock_client *client, const char *name, size_t name_len, redlock_info **info, redlock_error **error);
redlock_status redlock_force_release(const redlock_client *client, const char *name, size_t name_len, bool foreign, bool *was_held, redlock_error **error);
redlock_status redlock_force_release_holder(const redlock_client *client, const char *name, size_t name_len, int64_t pid, const char *host, bool *was_held, redlock_error **error);
redlock_status redlock_list_new(const redlock_client *client, const char *prefix, size_t prefix_len, bool foreign, redlock_list **list, redlock_error **error);
redlock_status redlock_list_next(redlock_list *list, redlock_info **info, redlock_error **error);
void redlock_list_free(redlock_list *list);
const void *redlock_info_name(const redlock_info *info, size_t *len);
redlock_kind redlock_info_kind(const redlock_info *info);
int64_t redlock_info_ttl_ms(const redlock_info *info);
int64_t redlock_info_limit(const redlock_info *info);
int64_t redlock_info_permits(const redlock_info *info);
size_t redlock_info_waiters(const redlock_info *info);
size_t redlock_info_holders(const redlock_info *info);
const char *redlock_info_holder_host(const redlock_info *info, size_t index);
int64_t redlock_info_holder_pid(const redlock_info *info, size_t index);
int64_t redlock_info_holder_ttl_ms(const redlock_info *info, size_t index);
const void *redlock_info_holder_label(const redlock_info *info, size_t index, size_t *len);
int64_t redlock_info_holder_held_ms(const redlock_info *info, size_t index);
int64_t redlock_info_holder_permits(const redlock_info *info, size_t index);
redlock_holder_state redlock_info_holder_state(const redlock_info *info, size_t index);
size_t redlock_info_queue(const redlock_info *info);
const char *redlock_info_waiter_host(const redlock_info *info, size_t index);
int64_t redlock_info_waiter_pid(const redlock_info *info, size_t index);
const void *redlock_info_waiter_label(const redlock_info *info, size_t index, size_t *len);
int64_t redlock_info_waiter_waited_ms(const redlock_info *info, size_t index);
redlock_kind redlock_info_waiter_mode(const redlock_info *info, size_t index);
void redlock_info_free(redlock_info *info);
redlock_status lock_acquire(const redlock_client *client, const char *name, size_t name_len, int64_t ttl_ms, int64_t wait_ms, const redlock_options *options, redlock_lock **lock, redlock_error **error);
redlock_status lock_release(const redlock_lock *lock, redlock_error **error);
redlock_status lock_extend(const redlock_lock *lock, int64_t ttl_ms, redlock_error **error);
redlock_status lock_upgrade(const redlock_lock *lock, int64_t wait_ms, redlock_error **error);
redlock_status lock_downgrade(const redlock_lock *lock, redlock_error **error);
redlock_status redlock_adopt(const redlock_client *client, const char *name, size_t name_len, const char *token, size_t token_len, const redlock_options *options, redlock_lock **lock, redlock_error **error);
const void *redlock_lock_name(const redlock_lock *lock, size_t *len);
const void *redlock_lock_token(const redlock_lock *lock, size_t *len);
int64_t redlock_lock_fence(const redlock_lock *lock);
size_t redlock_lock_keys(const redlock_lock *lock);
const void *redlock_lock_key(const redlock_lock *lock, size_t index, size_t *len);
int64_t redlock_lock_key_fence(const redlock_lock *lock, size_t index);
redlock_kind redlock_lock_kind(const redlock_lock *lock);
int64_t redlock_lock_remaining_ms(const redlock_lock *lock);
redlock_status redlock_lock_valid(const redlock_lock *lock, redlock_error **error);
redlock_status redlock_lock_check(const redlock_lock *lock, redlock_error **error);
void redlock_lock_detach(const redlock_lock *lock);
redlock_status redlock_lock_renew_while(const redlock_lock *lock, const char *path, size_t path_len, redlock_error **error);
void redlock_lock_free(redlock_lock *lock);
redlock_status redlock_observer_new(const redlock_client *client, redlock_observer **observer, redlock_error **error);
int redlock_observer_fd(const redlock_observer *observer);
redlock_report *redlock_observer_next(const redlock_observer *observer);
void redlock_observer_free(redlock_observer *observer);
redlock_report_kind redlock_report_what(const redlock_report *report);
const void *redlock_report_name(const redlock_report *report, size_t *len);
const void *redlock_report_label(const redlock_report *report, size_t *len);
const char *redlock_report_reason(const redlock_report *report);
int64_t redlock_report_duration_us(const redlock_report *report);
uint64_t redlock_report_missed(const redlock_report *report);
void redlock_report_free(redlock_report *report);
redlock_options *redlock_options_new(void);
void redlock_options_renew(redlock_options *options);
void redlock_options_max_hold(redlock_options *options, int64_t max_hold_ms);
void redlock_options_at_least(redlock_options *options, int64_t at_least_ms);
void redlock_options_fence(redlock_options *options);
void redlock_options_shared(redlock_options *options);
void redlock_options_limit(redlock_options *options, int64_t limit);
void redlock_options_permits(redlock_options *options, int64_t permits);
void redlock_options_flexible_limit(redlock_options *options);
void redlock_options_label(redlock_options *options, const char *label, size_t label_len);
void redlock_options_token(redlock_options *options, const char *token, size_t token_len);
void redlock_options_owner(redlock_options *options, const char *owner, size_t owner_len);
void redlock_options_also(redlock_options *options, const char *name, size_t name_len);
void redlock_options_free(redlock_options *options);
redlock_status redlock_acquire_start(const redlock_client *client, const char *name, size_t name_len, int64_t ttl_ms, int64_t wait_ms, const redlock_options *options, redlock_call **call, redlock_error **error);
redlock_status redlock_release_start(const redlock_lock *lock, redlock_call **call, redlock_error **error);
redlock_status redlock_extend_start(const redlock_lock *lock, int64_t ttl_ms, redlock_call **call, redlock_error **error);
redlock_status redlock_upgrade_start(const redlock_lock *lock, int64_t wait_ms, redlock_call **call, redlock_error **error);
redlock_status redlock_downgrade_start(const redlock_lock *lock, redlock_call **call, redlock_error **error);
redlock_status redlock_check_start(const redlock_lock *lock, redlock_call **call, redlock_error **error);
redlock_status redlock_adopt_start(const redlock_client *client, const char *name, size_t name_len, const char *token, size_t token_len, const redlock_options *options, redlock_call **call, redlock_error **error);
redlock_status redlock_inspect_start(const redlock_client *client, const char *name, size_t name_len, redlock_call **call, redlock_error **error);
redlock_status redlock_list_next_start(redlock_list *list, redlock_call **call, redlock_error **error);
redlock_status redlock_force_release_start(const redlock_client *client, const char *name, size_t name_len, bool foreign, redlock_call **call, redlock_error **error);
redlock_status redlock_force_release_holder_start(const redlock_client *client, const char *name, size_t name_len, int64_t pid, const char *host, redlock_call **call, redlock_error **error);
