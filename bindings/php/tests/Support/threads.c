/* A threaded server in miniature: runs each argument as a PHP request, on a thread of its own. */

#include <pthread.h>
#include <sapi/embed/php_embed.h>

static void *serve(void *code) {
    ts_resource(0);
    ZEND_TSRMLS_CACHE_UPDATE();
    if (php_request_startup() == SUCCESS) {
        zend_first_try {
            zend_eval_string_ex(code, NULL, "request", true);
        } zend_end_try();
        php_request_shutdown(NULL);
    }
    ts_free_thread();
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t threads[argc];
    if (php_embed_init(0, NULL) != SUCCESS) {
        return 1;
    }
    for (int index = 1; index < argc; index++) {
        if (pthread_create(&threads[index], NULL, serve, argv[index]) != 0) {
            return 1;
        }
    }
    for (int index = 1; index < argc; index++) {
        pthread_join(threads[index], NULL);
    }
    php_embed_shutdown();
    return 0;
}
