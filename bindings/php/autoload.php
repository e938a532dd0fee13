<?php

/** Require this file to use Redlock without Composer. */

declare(strict_types=1);

spl_autoload_register(static function (string $class): void {
    if (str_starts_with($class, 'Redlock\\')) {
        $file = __DIR__ . '/src' . strtr(substr($class, strlen('Redlock')), '\\', '/') . '.php';
        if (is_file($file)) {
            require $file;
        }
    }
});
