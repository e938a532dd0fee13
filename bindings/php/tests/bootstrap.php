<?php

declare(strict_types=1);

// Child processes and php-fpm load this file too.
require __DIR__ . '/../autoload.php';

spl_autoload_register(static function (string $class): void {
    $folders = [
        'Example\\' => __DIR__ . '/../../../examples/php',
        'Redlock\\Tests\\' => __DIR__,
        'Symfony\\Component\\Lock\\Tests\\' => getenv('SYMFONY_TESTS') . '/Lock/Tests',
        'Symfony\\Component\\Semaphore\\Tests\\' => getenv('SYMFONY_TESTS') . '/Semaphore/Tests',
        'yii\\queue\\sync\\' => getenv('YII2_QUEUE_PATH') . '/src/drivers/sync',
        'yii\\queue\\' => getenv('YII2_QUEUE_PATH') . '/src',
        'yii\\redis\\' => getenv('YII2_REDIS_PATH') . '/src',
        'Revolt\\' => getenv('REVOLT_PATH') . '/src',
        'Yiisoft\\Mutex\\' => getenv('YII3_MUTEX_PATH') . '/src',
        'Yiisoft\\Mutex\\Redis\\' => getenv('YII3_REDIS_PATH') . '/src',
        'Yiisoft\\Security\\' => getenv('YII3_REDIS_PATH') . '/../security/src',
        'Yiisoft\\Strings\\' => getenv('YII3_REDIS_PATH') . '/../strings/src',
    ];
    foreach ($folders as $prefix => $folder) {
        $file = "$folder/" . strtr(substr($class, strlen($prefix)), '\\', '/') . '.php';
        if (str_starts_with($class, $prefix) && is_file($file)) {
            require $file;
        }
    }
});
