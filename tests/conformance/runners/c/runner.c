/* The conformance suite's runner for C. docs/conformance.md has the protocol. */
#include <inttypes.h>
#include <poll.h>
#include <redlock.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define BYTES(text) (text).bytes, (text).length

/* How a command can end that the library has no status for. */
enum { CANCELLED = -1, UNSUPPORTED = -2 };

struct text {
    const char *bytes;
    size_t length;
};

struct command {
    const char *verb;
    struct text url, name, token, host;
    int64_t ttl, wait, pid;
    bool foreign, cancellable;
    redlock_lock *lock;
    redlock_options *options;
};

static const char *const kinds[] = {"free", "exclusive", "shared", "foreign"};
static const char *const states[] = {"holding", "reserved", "unattended", "at-least"};

static redlock_client *client;
static redlock_observer *observer;
static redlock_lock *locks[4096];
static size_t lock_count;
static redlock_error *error;
static volatile sig_atomic_t cancelled;

static bool is(const char *word, const char *other) { return strcmp(word, other) == 0; }

/* In place, since it only shrinks. */
static struct text unescape(char *value) {
    size_t length = 0;
    for (const char *at = value; *at; at++) {
        bool escaped = *at == '%';
        value[length++] = escaped ? (char)strtol((char[]){at[1], at[2], 0}, NULL, 16) : *at;
        if (escaped) at += 2;
    }
    value[length] = 0;
    return (struct text){value, length};
}

static void put_bytes(const char *key, const char *bytes, size_t length) {
    printf(" %s=", key);
    for (size_t i = 0; bytes && i < length; i++) printf("%%%02X", (unsigned char)bytes[i]);
}

static void put_text(const char *key, const char *text) { put_bytes(key, text, strlen(text)); }

static void put_number(const char *key, int64_t number) { printf(" %s=%" PRId64, key, number); }

/* `none` is the number by which the header says that there is none. */
static void put_optional(const char *key, int64_t number, int64_t none) {
    if (number == none) put_text(key, "");
    else put_number(key, number);
}

static bool take_argument(struct command *command, const char *key, struct text value) {
    int64_t number = strtoll(value.bytes, NULL, 10);
    redlock_options *options = command->options;
    if (is(key, "url")) command->url = value;
    else if (is(key, "name") || is(key, "prefix")) command->name = value;
    else if (is(key, "lock")) command->lock = locks[number];
    else if (is(key, "ttl")) command->ttl = number;
    else if (is(key, "wait")) command->wait = is(value.bytes, "forever") ? -1 : number;
    else if (is(key, "cancellable")) command->cancellable = true;
    else if (is(key, "foreign")) command->foreign = true;
    else if (is(key, "host")) command->host = value;
    else if (is(key, "pid")) command->pid = number;
    else if (is(key, "token") && is(command->verb, "adopt")) command->token = value;
    else if (is(key, "token")) redlock_options_token(options, BYTES(value));
    else if (is(key, "owner")) redlock_options_owner(options, BYTES(value));
    else if (is(key, "label")) redlock_options_label(options, BYTES(value));
    else if (is(key, "also")) redlock_options_also(options, BYTES(value));
    else if (is(key, "renew")) redlock_options_renew(options);
    else if (is(key, "fence")) redlock_options_fence(options);
    else if (is(key, "shared")) redlock_options_shared(options);
    else if (is(key, "flexible_limit")) redlock_options_flexible_limit(options);
    else if (is(key, "max_hold")) redlock_options_max_hold(options, number);
    else if (is(key, "at_least")) redlock_options_at_least(options, number);
    else if (is(key, "limit")) redlock_options_limit(options, number);
    else if (is(key, "permits")) redlock_options_permits(options, number);
    else return false;
    return true;
}

/* Waits for a call that has started, until it ends or is cancelled. */
static int finish(redlock_call *call, redlock_lock **lock) {
    int status = REDLOCK_PENDING;
    while (status == REDLOCK_PENDING && !cancelled) status = redlock_call_wait(call, 1, lock, &error);
    redlock_call_free(call);
    return status == REDLOCK_PENDING ? CANCELLED : status;
}

static int describe(const redlock_lock *lock) {
    size_t length;
    for (size_t i = 0; i < redlock_lock_keys(lock); i++) {
        const char *key = redlock_lock_key(lock, i, &length);
        printf("key");
        put_bytes("key", key, length);
        put_optional("fence", redlock_lock_key_fence(lock, i), 0);
        puts("");
    }
    printf("ok");
    put_text("kind", kinds[redlock_lock_kind(lock)]);
    const char *name = redlock_lock_name(lock, &length);
    put_bytes("name", name, length);
    const char *token = redlock_lock_token(lock, &length);
    put_bytes("token", token, length);
    put_optional("fence", redlock_lock_fence(lock), 0);
    put_number("remaining", redlock_lock_remaining_ms(lock));
    return REDLOCK_OK;
}

static int keep(redlock_lock *lock) {
    if (lock_count == COUNT(locks)) abort();
    describe(locks[lock_count] = lock);
    put_number("lock", lock_count++);
    return REDLOCK_OK;
}

static int acquire(const struct command *c) {
    redlock_lock *lock;
    redlock_call *call;
    int status;
    if (c->cancellable) {
        status = redlock_acquire_start(client, BYTES(c->name), c->ttl, c->wait, c->options, &call, &error);
        if (status == REDLOCK_OK) status = finish(call, &lock);
    } else {
        status = lock_acquire(client, BYTES(c->name), c->ttl, c->wait, c->options, &lock, &error);
    }
    return status == REDLOCK_OK ? keep(lock) : status;
}

static int adopt(const struct command *c) {
    redlock_lock *lock;
    redlock_call *call;
    int status;
    if (c->cancellable) {
        status = redlock_adopt_start(client, BYTES(c->name), BYTES(c->token), c->options, &call, &error);
        if (status == REDLOCK_OK) status = finish(call, &lock);
    } else {
        status = redlock_adopt(client, BYTES(c->name), BYTES(c->token), c->options, &lock, &error);
    }
    return status == REDLOCK_OK ? keep(lock) : status;
}

static int upgrade(const struct command *c) {
    if (!c->cancellable) return lock_upgrade(c->lock, c->wait, &error);
    redlock_call *call;
    int status = redlock_upgrade_start(c->lock, c->wait, &call, &error);
    return status == REDLOCK_OK ? finish(call, NULL) : status;
}

static int watch(const redlock_lock *lock) {
    redlock_events *events;
    uint64_t tag;
    int status = redlock_events_new(&events, &error);
    if (status == REDLOCK_OK) status = redlock_lock_notify(lock, events, 0, &error);
    while (status == REDLOCK_OK && redlock_events_next(events, &tag) != REDLOCK_EVENT_LOST)
        poll(&(struct pollfd){.fd = redlock_events_fd(events), .events = POLLIN}, 1, -1);
    redlock_events_free(events);
    return status == REDLOCK_OK ? (int)redlock_lock_valid(lock, &error) : status;
}

/* It frees `info`. */
static void put_info(const char *first, redlock_info *info) {
    size_t length;
    const char *name = redlock_info_name(info, &length);
    printf("%s", first);
    put_bytes("name", name, length);
    put_text("kind", kinds[redlock_info_kind(info)]);
    put_optional("ttl", redlock_info_ttl_ms(info), -1);
    put_optional("limit", redlock_info_limit(info), 0);
    put_number("permits", redlock_info_permits(info));
    put_number("waiters", redlock_info_waiters(info));
    redlock_info_free(info);
}

static int inspect(struct text name) {
    redlock_info *info;
    size_t length;
    int status = redlock_inspect(client, BYTES(name), &info, &error);
    if (status != REDLOCK_OK) return status;
    for (size_t i = 0; i < redlock_info_holders(info); i++) {
        const char *label = redlock_info_holder_label(info, i, &length);
        printf("holder");
        put_text("host", redlock_info_holder_host(info, i));
        put_number("pid", redlock_info_holder_pid(info, i));
        put_number("ttl", redlock_info_holder_ttl_ms(info, i));
        put_bytes("label", label, length);
        put_optional("held", redlock_info_holder_held_ms(info, i), -1);
        put_number("permits", redlock_info_holder_permits(info, i));
        put_text("state", states[redlock_info_holder_state(info, i)]);
        puts("");
    }
    for (size_t i = 0; i < redlock_info_queue(info); i++) {
        const char *label = redlock_info_waiter_label(info, i, &length);
        printf("waiter");
        put_text("host", redlock_info_waiter_host(info, i));
        put_number("pid", redlock_info_waiter_pid(info, i));
        put_bytes("label", label, length);
        put_text("mode", kinds[redlock_info_waiter_mode(info, i)]);
        put_optional("waited", redlock_info_waiter_waited_ms(info, i), -1);
        puts("");
    }
    put_info("ok", info);
    return REDLOCK_OK;
}

static int list(const struct command *c) {
    redlock_list *walk;
    redlock_info *info;
    int status = redlock_list_new(client, BYTES(c->name), c->foreign, &walk, &error);
    while (status == REDLOCK_OK && (status = redlock_list_next(walk, &info, &error)) == REDLOCK_OK && info) {
        put_info("found", info);
        puts("");
    }
    redlock_list_free(walk);
    return status;
}

static int force(const struct command *c) {
    bool freed;
    int status = c->host.bytes
                     ? redlock_force_release_holder(client, BYTES(c->name), c->pid, c->host.bytes, &freed, &error)
                     : redlock_force_release(client, BYTES(c->name), c->foreign, &freed, &error);
    if (status == REDLOCK_OK) printf("ok freed=%d", freed);
    return status;
}

static int counters(void) {
    printf("ok");
    put_number("acquired", redlock_client_counter(client, REDLOCK_COUNTER_ACQUIRED));
    put_number("busy", redlock_client_counter(client, REDLOCK_COUNTER_BUSY));
    put_number("lost", redlock_client_counter(client, REDLOCK_COUNTER_LOST));
    put_number("renewed", redlock_client_counter(client, REDLOCK_COUNTER_RENEWED));
    put_number("errors", redlock_client_counter(client, REDLOCK_COUNTER_ERRORS));
    put_number("waited", redlock_client_counter(client, REDLOCK_COUNTER_WAITED_MS));
    return REDLOCK_OK;
}

static int events(void) {
    static const char *const what[] = {"none", "acquired", "busy", "released", "lost", "away", "back"};
    size_t length;
    for (redlock_report *report; (report = redlock_observer_next(observer)); redlock_report_free(report)) {
        printf("event");
        put_text("kind", what[redlock_report_what(report)]);
        const char *name = redlock_report_name(report, &length);
        put_bytes("name", name, length);
        const char *label = redlock_report_label(report, &length);
        put_bytes("label", label, length);
        put_number("duration", redlock_report_duration_us(report) / 1000);
        put_text("reason", redlock_report_reason(report));
        put_number("missed", redlock_report_missed(report));
        puts("");
    }
    return REDLOCK_OK;
}

/* For a command whose success has no fields. */
static int plain(int status) {
    if (status == REDLOCK_OK) printf("ok");
    return status;
}

/* It prints a success, less the end of its line. */
static int obey(const struct command *c) {
    const char *verb = c->verb;
    if (is(verb, "open")) return plain(redlock_client_new(c->url.bytes, &client, &error));
    if (is(verb, "acquire")) return acquire(c);
    if (is(verb, "adopt")) return adopt(c);
    if (is(verb, "inspect")) return inspect(c->name);
    if (is(verb, "list")) return plain(list(c));
    if (is(verb, "force")) return force(c);
    if (is(verb, "counters")) return counters();
    if (is(verb, "observe")) return plain(redlock_observer_new(client, &observer, &error));
    if (is(verb, "events")) return plain(events());
    if (is(verb, "describe")) return describe(c->lock);
    if (is(verb, "valid")) return plain(redlock_lock_valid(c->lock, &error));
    if (is(verb, "check")) return plain(redlock_lock_check(c->lock, &error));
    if (is(verb, "extend")) return plain(lock_extend(c->lock, c->ttl, &error));
    if (is(verb, "watch")) return plain(watch(c->lock));
    if (is(verb, "upgrade")) return plain(upgrade(c));
    if (is(verb, "downgrade")) return plain(lock_downgrade(c->lock, &error));
    if (is(verb, "release")) return plain(lock_release(c->lock, &error));
    if (!is(verb, "detach")) return UNSUPPORTED;
    redlock_lock_detach(c->lock);
    return plain(REDLOCK_OK);
}

static int answer(char *line) {
    struct command command = {.verb = strsep(&line, " "), .options = redlock_options_new()};
    bool understood = true;
    while (line && understood) {
        char *value = strsep(&line, " "), *key = strsep(&value, "=");
        understood = take_argument(&command, key, unescape(value));
    }
    int status = understood ? obey(&command) : UNSUPPORTED;
    redlock_options_free(command.options);
    return status;
}

static void cancel(int number) {
    (void)number;
    cancelled = true;
}

int main(void) {
    static const char *const failures[] = {"", "busy", "lost", "unavailable", "invalid", "internal"};
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = cancel, .sa_flags = SA_RESTART}, NULL);
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, stdin) > 0; fflush(stdout)) {
        line[strcspn(line, "\n")] = 0;
        cancelled = false;
        int status = answer(line);
        printf("%s", status == CANCELLED ? "cancelled" : status == UNSUPPORTED ? "unsupported" : failures[status]);
        if (error) put_text("message", redlock_error_message(error));
        redlock_error_free(error);
        error = NULL;
        puts("");
    }
    free(line);
    return 0;
}
