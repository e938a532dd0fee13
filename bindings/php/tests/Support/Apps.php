<?php

declare(strict_types=1);

namespace Redlock\Tests\Support;

use PHPUnit\Framework\Assert;

/** Real frameworks: Yii from the folders that the environment names, and Debian's packages. */
final class Apps
{
    private const PROOFS = [
        'YII2_PATH' => 'Yii.php',
        'YII2_QUEUE_PATH' => 'src/Queue.php',
        'YII2_REDIS_PATH' => 'src/Mutex.php',
        'YII3_MUTEX_PATH' => 'src/Mutex.php',
        'YII3_REDIS_PATH' => 'src/RedisMutex.php',
    ];

    /** A folder that is named but wrong is a failure, not a reason to skip. */
    public static function need(string ...$variables): void
    {
        foreach ($variables as $variable) {
            $folder = getenv($variable) ?: Assert::markTestSkipped("it needs Yii, and $variable is not set");
            if (!is_file("$folder/" . self::PROOFS[$variable])) {
                Assert::fail("$variable is $folder, which has no " . self::PROOFS[$variable]);
            }
        }
    }

    /** @param string ...$packages Folders on the include path. */
    public static function load(string ...$packages): void
    {
        foreach ($packages as $package) {
            require_once stream_resolve_include_path("$package/autoload.php")
                ?: Assert::markTestSkipped("it needs $package on the include path");
        }
    }

    /** @param array<string, mixed> $config */
    public static function yii2(string $url, array $config = []): void
    {
        if (!defined('YII_ENABLE_ERROR_HANDLER')) {
            define('YII_ENABLE_ERROR_HANDLER', false);
        }
        require_once getenv('YII2_PATH') . '/Yii.php';
        $config['components']['redis'] = [
            'class' => \yii\redis\Connection::class,
            'hostname' => '127.0.0.1',
            'port' => parse_url($url, PHP_URL_PORT),
        ];
        new \yii\console\Application($config + ['id' => 'app-console', 'basePath' => __DIR__]);
    }
}
