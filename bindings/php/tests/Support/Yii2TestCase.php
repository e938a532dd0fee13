<?php

declare(strict_types=1);

namespace Redlock\Tests\Support;

/** Gives each test a fresh Yii 2 application with a `redis` component. */
abstract class Yii2TestCase extends TestCase
{
    /** Starts the same application in a child. */
    protected const APP = 'Redlock\Tests\Support\Apps::yii2($url);';

    protected function setUp(): void
    {
        Apps::need('YII2_PATH', 'YII2_REDIS_PATH');
        parent::setUp();
        Apps::yii2($this->server->url);
    }
}
