<?php

declare(strict_types=1);

namespace Redlock\Tests;

use Redlock\Tests\Support\{Apps, Runtimes, TestCase};

final class AdapterCoroutinesTest extends TestCase
{
    private const YII2 = 'Redlock\Tests\Support\Apps::yii2($url);';
    private const LARAVEL = '$cache = Redlock\Tests\Support\Laravel::app($url)["cache"];';

    /** Each makes $turn, which all coroutines share. It runs a function under the lock, and says if that lasted. */
    private const ADAPTERS = [
        'Laravel' => self::LARAVEL . '$turn = fn ($work) => $cache->lock("a", 60)->block(60, $work);',
        'Laravel, one lock object' => self::LARAVEL . '$lock = $cache->lock("a");
            $turn = fn ($work) => $lock->block(60, $work);',
        'Laravel, one owner' => self::LARAVEL . '$turn = fn ($work) => $cache->lock("a", 60, "me")->block(60, $work);',
        'Symfony' => 'require "Symfony/Component/Lock/autoload.php";
            $locks = new Symfony\Component\Lock\LockFactory(new Redlock\Symfony\LockStore(new Redlock\Client($url)));
            $turn = fn ($work) => ($it = $locks->createLock("a", 60))->acquire(true) && $work() && !$it->release();',
        'Yii 2' => self::YII2 . '$mutex = new Redlock\Yii2\Mutex();
            $turn = fn ($work) => $mutex->acquire("a", 60) && $work() && $mutex->release("a");',
        "Yii 2's helper, one token" => self::YII2 . '$helper = Redlock\Yii2\LockHelper::instance();
            $turn = fn ($work) => !until(fn () => $helper->setLock("a", 1, 60)) && $work() && $helper->unLock("a", 1);',
        'Yii 3, one mutex' => '$mutex = new Redlock\Yii3\Mutex("a", new Redlock\Client($url));
            $turn = fn ($work) => $mutex->acquire(60) && $work() && !$mutex->release();',
    ];

    public static function cases(): iterable
    {
        foreach (['Fibers', 'Revolt', 'Swoole'] as $runtime) {
            foreach (array_keys(self::ADAPTERS) as $adapter) {
                yield "$adapter, on $runtime" => [$adapter, $runtime];
            }
        }
    }

    /** @dataProvider cases */
    public function testCoroutinesThatShareAnAdapterTakeTurns(string $adapter, string $runtime): void
    {
        str_starts_with($adapter, 'Yii') && Apps::need('YII2_PATH', 'YII2_REDIS_PATH', 'YII3_MUTEX_PATH');
        $code = Runtimes::code($runtime) . self::ADAPTERS[$adapter] . '
            $work = function () { echo "("; nap(); nap(); echo ")"; return true; };
            run(function () use ($turn, $work) {
                foreach (range(1, 4) as $_) {
                    start(fn () => array_map(fn () => $turn($work) || print("failed"), range(1, 3)));
                }
            });';
        $output = $this->php([...Runtimes::flags($runtime), '-r', self::program($code)])->output();
        self::assertSame([str_repeat('()', 12), 0], [$output, iterator_count($this->client->list())]);
    }

    /** @dataProvider \Redlock\Tests\CoroutinesTest::runtimes */
    public function testACoroutineNeitherHasNorReleasesTheYiiLockOfAnother(string $runtime): void
    {
        self::assertSame('[false,false,false,true]', $this->withMutex($runtime, 'run(function () use ($mutex) {
            $seen = new ArrayObject();
            $mutex->acquire("a");
            $mutex->getLock("a")->extend(0.3);
            start(function () use ($mutex, $seen) {
                $mutex->acquire("a", 60);
                $seen["next"] = true;
                until(fn () => isset($seen["late"]));
                echo json_encode([...$seen["late"], $mutex->release("a")]);
            });
            until(fn () => isset($seen["next"]));
            $seen["late"] = [$mutex->release("a"), $mutex->isAcquired("a"), $mutex->release("a")];
        });'));
    }

    /** @dataProvider \Redlock\Tests\CoroutinesTest::runtimes */
    public function testAYiiLockOfTheMainProgramOrOfACoroutineThatHasEndedIsAnybodys(string $runtime): void
    {
        self::assertSame('[true,true]', $this->withMutex($runtime, '$mutex->acquire("main");
            run(fn () => $mutex->acquire("ended"));
            run(fn () => print json_encode([$mutex->release("main"), $mutex->release("ended")]));'));
    }

    public function testYiisMutexKeepsTheLocksThatSwoolesFirstCoroutinesTakeTogether(): void
    {
        self::assertSame(str_repeat('1', 8), $this->withMutex('Swoole', '
            spl_autoload_register(fn () => Swoole\Coroutine::getCid() > 0 && Swoole\Coroutine::sleep(0.05), true, true);
            run(fn () => array_map(fn ($name) => start(fn () => $mutex->acquire($name)), range(1, 8)));
            array_map(fn ($name) => print (int) $mutex->release($name), range(1, 8));'));
    }

    public function testALaravelLockThatCoroutinesShareGivesTheOwnerOfItsPresentHold(): void
    {
        $code = Runtimes::code('Fibers') . self::LARAVEL . 'run(function () use ($cache, $url) {
            ($lock = $cache->lock("a", 600))->get();
            start(fn () => $lock->block(60) && print (int) $cache->restoreLock("a", $lock->owner())->release());
            until(fn () => (new Redlock\Client($url))->list()->current()->waiters === 1);
            $cache->restoreLock("a", $lock->owner())->release();
        });';
        self::assertSame('1', $this->php(['-r', self::program($code)])->output());
    }

    /** What the code prints, given Yii 2's $mutex. */
    private function withMutex(string $runtime, string $code): string
    {
        Apps::need('YII2_PATH', 'YII2_REDIS_PATH');
        $code = Runtimes::code($runtime) . self::YII2 . '$mutex = new Redlock\Yii2\Mutex(["expire" => 600]);' . $code;
        return $this->php([...Runtimes::flags($runtime), '-r', self::program($code)])->output();
    }
}
