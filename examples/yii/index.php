<?php

/** A shop with ten items in stock. docs/yii.md says how to run it. */

declare(strict_types=1);

$yii = getenv('YII2_PATH') ?: exit("Set YII2_PATH to the folder that holds Yii.php.\n");

require __DIR__ . '/../../bindings/php/autoload.php';
require "$yii/Yii.php";
require __DIR__ . '/StockController.php';

$data = getenv('SHOP_DATA') ?: sys_get_temp_dir();

(new yii\web\Application([
    'id' => 'shop',
    'basePath' => __DIR__,
    'runtimePath' => $data,
    'controllerMap' => ['stock' => Shop\StockController::class],
    'components' => [
        'request' => ['enableCookieValidation' => false, 'enableCsrfValidation' => false],
        'db' => ['class' => yii\db\Connection::class, 'dsn' => "sqlite:$data/shop.sqlite"],
        'mutex' => [
            'class' => Redlock\Yii2\Mutex::class,
            'url' => getenv('REDLOCK_URL') ?: 'redis://127.0.0.1:6379',
        ],
    ],
]))->run();
