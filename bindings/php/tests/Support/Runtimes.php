<?php

declare(strict_types=1);

namespace Redlock\Tests\Support;

use PHPUnit\Framework\Assert;

/**
 * Code that gives each coroutine runtime the same functions. run() runs a coroutine and the
 * loop, start() starts another and gives a function that cancels it, and nap() lets others run.
 */
final class Runtimes
{
    private const FIBERS = <<<'PHP'
        Redlock\Client::useEventLoop($loop = new Example\FiberLoop());
        function run($work) { start($work); $GLOBALS['loop']->run(); }
        function nap() { $GLOBALS['loop']->sleep(0.002); }
        function start($work) {
            ($fiber = new Fiber($work))->start();
            return fn () => $fiber->throw(new Redlock\CancelledException());
        }
        PHP;
    private const REVOLT = <<<'PHP'
        use Revolt\EventLoop;
        function run($work) { start($work); EventLoop::run(); }
        function nap() {
            $suspension = EventLoop::getSuspension();
            EventLoop::delay(0.002, fn () => $suspension->resume());
            $suspension->suspend();
        }
        function start($work) {
            EventLoop::queue(function () use ($work, &$suspension) {
                $suspension = EventLoop::getSuspension();
                $work();
            });
            return function () use (&$suspension) { $suspension->throw(new Redlock\CancelledException()); };
        }
        PHP;
    private const SWOOLE = <<<'PHP'
        function run($work) { Swoole\Coroutine\run($work); }
        function nap() { Swoole\Coroutine::sleep(0.002); }
        function start($work) {
            $id = Swoole\Coroutine::create($work);
            return fn () => Swoole\Coroutine::cancel($id);
        }
        PHP;
    private const UNTIL = 'function until($condition) { while (!$condition()) nap(); }';

    /** It skips the test if the runtime is absent. */
    public static function code(string $runtime): string
    {
        if ($runtime === 'Revolt') {
            self::need('REVOLT_PATH', "Revolt's folder");
        }
        return self::UNTIL . match ($runtime) {
            'Fibers' => self::FIBERS,
            'Revolt' => self::REVOLT,
            'Swoole' => self::SWOOLE,
        };
    }

    /** @return list<string> PHP's arguments for it. */
    public static function flags(string $runtime): array
    {
        return $runtime === 'Swoole' ? ['-d', 'extension=' . self::need('SWOOLE_EXTENSION', 'swoole.so')] : [];
    }

    public static function need(string $variable, string $what): string
    {
        return getenv($variable) ?: Assert::markTestSkipped("it needs $what, and $variable is not set");
    }
}
