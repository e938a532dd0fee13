<?php

declare(strict_types=1);

namespace Redlock\Tests;

use Redlock\Tests\Support\{Apps, Fpm, TestCase};

/** Each adapter with `release=background`. Redis pauses writes, so that a release is seen under way. */
final class BackgroundReleaseTest extends TestCase
{
    private const PRELUDE = 'use Redlock\Tests\Support\{Apps, Laravel};
        $redis = new Redis();
        $redis->connect("127.0.0.1", parse_url($url, PHP_URL_PORT));
        $background = "$url?release=background";';

    /** The folders and packages that it needs, and code that makes $acquire and $release from its usual settings. */
    public static function adapters(): array
    {
        $methods = '[$acquire, $release] = [$lock->acquire(...), $lock->release(...)];';
        return [
            'Yii 2' => [['YII2_PATH', 'YII2_REDIS_PATH'], [], '
                $mutex = ["class" => Redlock\Yii2\Mutex::class, "url" => $background];
                Apps::yii2($url, ["components" => ["mutex" => $mutex]]);
                $acquire = fn () => Yii::$app->mutex->acquire("a");
                $release = fn () => Yii::$app->mutex->release("a") || print "not released";'],
            'Yii 3' => [['YII3_MUTEX_PATH'], [], '
                $lock = (new Redlock\Yii3\MutexFactory(new Redlock\Client($background)))->create("a");' . $methods],
            // Their release() throws unless the store then says that the key holds nothing.
            'Symfony lock' => [[], ['Symfony/Component/Lock'], '
                $store = Redlock\Symfony\StoreFactory::lock("redlock:$background");
                $lock = (new Symfony\Component\Lock\LockFactory($store))->createLock("a");' . $methods],
            'Symfony semaphore' => [[], ['Symfony/Component/Semaphore'], '
                $store = Redlock\Symfony\StoreFactory::semaphore("redlock:$background");
                $lock = (new Symfony\Component\Semaphore\SemaphoreFactory($store))->createSemaphore("a", 1);
                $acquire = $lock->acquire(...);
                $release = fn () => [$lock->release(), $lock->isAcquired() && print "not released"];'],
            'Laravel' => [[], ['Illuminate'], '
                $lock = Laravel::app($url, ["cache.stores.redis.lock_url" => $background])["cache"]->lock("a", 60);
                $acquire = $lock->get(...);
                $release = fn () => $lock->release() || print "not released";'],
            'Laravel with an owner' => [[], ['Illuminate'], '
                $cache = Laravel::app($url, ["cache.stores.redis.lock_url" => $background])["cache"];
                $acquire = ($lock = $cache->lock("a", 60, "me"))->get(...);
                $release = fn () => $lock->release() || print "not released";'],
        ];
    }

    /** @dataProvider adapters */
    public function testAReleaseDoesNotWaitAndTheNameCanBeTakenAgainAtOnce(
        array $folders,
        array $packages,
        string $code,
    ): void {
        $output = $this->spawn(self::setUpCode($folders, $packages, $code) . '
            $acquire();
            $redis->rawCommand("CLIENT", "PAUSE", 60000, "WRITE");
            try {
                $release();
                echo $redis->dbSize() > 0 ? "under way" : "over";
            } finally {
                $redis->rawCommand("CLIENT", "UNPAUSE");
            }
            for ($taken = 0; $taken < 200 && $acquire(); $taken++) $release();
            echo ", $taken";')->output();
        self::assertSame(['under way, 200', []], [$output, $this->redis->keys('*')]);
    }

    /** @dataProvider adapters */
    public function testHoweverARequestEndsItsReleaseIsFinished(array $folders, array $packages, string $code): void
    {
        // Without its scripts, Redis needs a second request.
        $page = self::setUpCode($folders, $packages, $code) . '
            echo $acquire() ? "held" : "busy";
            $redis->script("flush");
            $redis->rawCommand("CLIENT", "PAUSE", 50, "WRITE");
            $release();';
        $fpm = new Fpm('ffi.enable=true', $this->server->url);
        $endings = ['' => 'held$', 'exit("bye");' => 'heldbye$', 'eval("class A {} class A {}");' => 'held\s*Fatal'];
        foreach ($endings as $ending => $expected) {
            $output = $fpm->get($fpm->page($page . $ending));
            self::assertSame([], $this->redis->keys('*'), $output);
            self::assertMatchesRegularExpression("/^$expected/", $output);
        }
    }

    private static function setUpCode(array $folders, array $packages, string $code): string
    {
        Apps::need(...$folders);
        Apps::load(...$packages);
        return self::PRELUDE . 'Apps::load(...' . var_export($packages, true) . ');' . $code;
    }
}
