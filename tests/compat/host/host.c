/* Usage: host URL CALLERS. One client, built on the library of an old release or on today's.
 * Each caller is a thread that takes orders on a socket of its own, from descriptor 3 on.
 * An order is a verb, a name and words such as `shared` or `ttl=100`. The answer is one
 * line: the status's name, then the error's message or else the result. */
#include <inttypes.h>
#include <pthread.h>
#include <redlock.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BYTES(string) (string), strlen(string)
#define IS(word, text) (strcmp(word, text) == 0)

static redlock_client *client;

typedef struct {
    const char *verb, *name, *token;
    int64_t ttl_ms, wait_ms;
    redlock_options *options;
} order;

/* A caller's handles. An order without a name is for the latest. */
typedef struct {
    redlock_lock *locks[8];
    size_t count;
} handles;

static _Noreturn void die(const char *what, const char *detail) {
    fprintf(stderr, "host: %s: %s\n", what, detail);
    exit(1);
}

static void choose(order *order, const char *word, const char *value) {
    redlock_options *options = order->options;
    if (IS(word, "ttl")) order->ttl_ms = atoll(value);
    else if (IS(word, "wait")) order->wait_ms = atoll(value);
    else if (IS(word, "secret")) order->token = value;
    else if (IS(word, "renew")) redlock_options_renew(options);
    else if (IS(word, "fence")) redlock_options_fence(options);
    else if (IS(word, "shared")) redlock_options_shared(options);
    else if (IS(word, "limit")) redlock_options_limit(options, atoll(value));
    else if (IS(word, "token")) redlock_options_token(options, BYTES(value));
    else if (IS(word, "owner")) redlock_options_owner(options, BYTES(value));
    else if (IS(word, "also")) redlock_options_also(options, BYTES(value));
#ifndef RELEASE_1_0_0
    else if (IS(word, "label")) redlock_options_label(options, BYTES(value));
    else if (IS(word, "at_least")) redlock_options_at_least(options, atoll(value));
    else if (IS(word, "permits")) redlock_options_permits(options, atoll(value));
    else if (IS(word, "flexible")) redlock_options_flexible_limit(options);
#endif
    else die("unknown word", word);
}

static order parse(char *line) {
    order order = {.ttl_ms = 60000, .options = redlock_options_new()};
    line[strcspn(line, "\n")] = 0;
    order.verb = strsep(&line, " ");
    order.name = strsep(&line, " ");
    for (char *value; (value = strsep(&line, " "));) {
        const char *word = strsep(&value, "=");
        if (*word) choose(&order, word, value);
    }
    return order;
}

/* The result is the fence and the token. */
static redlock_status take(const order *order, handles *held, FILE *result, redlock_error **error) {
    if (held->count == sizeof held->locks / sizeof *held->locks) die("too many handles", order->name);
    redlock_lock **lock = &held->locks[held->count];
    redlock_status status = order->token
        ? redlock_adopt(client, BYTES(order->name), BYTES(order->token), order->options, lock, error)
        : lock_acquire(client, BYTES(order->name), order->ttl_ms, order->wait_ms, order->options, lock, error);
    if (status != REDLOCK_OK) return status;
    held->count++;
    fprintf(result, "%" PRId64 " %s", redlock_lock_fence(*lock), redlock_lock_token(*lock, NULL));
    return status;
}

static redlock_status use(const order *order, handles *held, redlock_error **error) {
    if (held->count == 0) die("no handle", order->verb);
    redlock_lock *lock = held->locks[held->count - 1];
    if (IS(order->verb, "extend")) return lock_extend(lock, order->ttl_ms, error);
    if (IS(order->verb, "check")) return redlock_lock_check(lock, error);
#ifndef RELEASE_1_0_0
    if (IS(order->verb, "upgrade")) return lock_upgrade(lock, order->wait_ms, error);
    if (IS(order->verb, "downgrade")) return lock_downgrade(lock, error);
#endif
    redlock_status status = REDLOCK_OK;
    if (IS(order->verb, "release")) status = lock_release(lock, error);
    else if (IS(order->verb, "detach")) redlock_lock_detach(lock);
    else die("unknown verb", order->verb);
    redlock_lock_free(lock);
    held->count--;
    return status;
}

/* The result is the kind, the limit, the number of waiters, and each holder's pid. */
static redlock_status inspect(const order *order, FILE *result, redlock_error **error) {
    static const char *const kinds[] = {"free", "exclusive", "shared", "foreign"};
    redlock_info *info;
    redlock_status status = redlock_inspect(client, BYTES(order->name), &info, error);
    if (status != REDLOCK_OK) return status;
    fprintf(result, "%s %" PRId64 " %zu", kinds[redlock_info_kind(info)], redlock_info_limit(info),
            redlock_info_waiters(info));
    for (size_t i = 0; i < redlock_info_holders(info); i++)
        fprintf(result, " %" PRId64, redlock_info_holder_pid(info, i));
    redlock_info_free(info);
    return status;
}

#ifndef RELEASE_1_0_0
/* The result is the first holder's label. */
static redlock_status label(const order *order, FILE *result, redlock_error **error) {
    redlock_info *info;
    redlock_status status = redlock_inspect(client, BYTES(order->name), &info, error);
    if (status != REDLOCK_OK) return status;
    const char *label = redlock_info_holder_label(info, 0, NULL);
    fputs(label ? label : "", result);
    redlock_info_free(info);
    return status;
}
#endif

/* The result is the names that start with the order's. */
static redlock_status list(const order *order, FILE *result, redlock_error **error) {
    redlock_list *list;
    redlock_info *info;
    redlock_status status = redlock_list_new(client, BYTES(order->name), false, &list, error);
    while (status == REDLOCK_OK && (status = redlock_list_next(list, &info, error)) == REDLOCK_OK && info) {
        fprintf(result, "%s ", redlock_info_name(info, NULL));
        redlock_info_free(info);
    }
    redlock_list_free(list);
    return status;
}

static redlock_status obey(const order *order, handles *held, FILE *result, redlock_error **error) {
    if (IS(order->verb, "acquire") || IS(order->verb, "adopt")) return take(order, held, result, error);
    if (IS(order->verb, "inspect")) return inspect(order, result, error);
    if (IS(order->verb, "list")) return list(order, result, error);
    if (IS(order->verb, "force")) return redlock_force_release(client, BYTES(order->name), false, NULL, error);
#ifndef RELEASE_1_0_0
    if (IS(order->verb, "label")) return label(order, result, error);
#endif
    return use(order, held, error);
}

static void *serve(void *argument) {
    static const char *const statuses[] = {"ok", "busy", "lost", "unavailable", "invalid", "internal"};
    int socket = (int)(intptr_t)argument;
    FILE *orders = fdopen(socket, "r");
    handles held = {0};
    for (char line[1024]; fgets(line, sizeof line, orders);) {
        char text[4096] = "";
        FILE *result = fmemopen(text, sizeof text, "w");
        order order = parse(line);
        redlock_error *error = NULL;
        redlock_status status = obey(&order, &held, result, &error);
        fclose(result);
        dprintf(socket, "%s %s\n", statuses[status], error ? redlock_error_message(error) : text);
        redlock_error_free(error);
        redlock_options_free(order.options);
    }
    exit(0);
}

int main(int argc, char **argv) {
    redlock_error *error;
    if (argc != 3) die("usage", "host URL CALLERS");
    if (redlock_client_new(argv[1], &client, &error) != REDLOCK_OK) die(argv[1], redlock_error_message(error));
    for (intptr_t caller = 1; caller < atoi(argv[2]); caller++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, serve, (void *)(3 + caller)) != 0) die("no thread", argv[2]);
    }
    serve((void *)3);
}
