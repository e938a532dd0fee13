<?php

declare(strict_types=1);

namespace Redlock\Tests;

use Redlock\Tests\Support\{Fpm, Folder, Process, Runtimes, Server, TestCase};

/** The same promises under plain Fibers with the hook, Revolt and Swoole. */
final class CoroutinesTest extends TestCase
{
    public static function runtimes(): array
    {
        return ['Fibers' => ['Fibers'], 'Revolt' => ['Revolt'], 'Swoole' => ['Swoole']];
    }

    /** @dataProvider runtimes */
    public function testCoroutinesTakeTurnsOnOneDescriptor(string $runtime): void
    {
        self::assertSame(str_repeat('()', 40), $this->under($runtime, '
            $first = $client->acquire("a", 60);
            $join = fn () => start(fn () => $client->synchronized("a", function () {
                echo "("; nap(); echo ")";
            }, 60, wait: 60));
            $descriptors = function (int $waiters) use ($client) {
                until(fn () => $client->inspect("a")->waiters === $waiters);
                return count(scandir("/proc/self/fd"));
            };
            $join();
            $few = $descriptors(1);
            array_map($join, range(2, 40));
            echo $descriptors(40) > $few + 5 ? "too many descriptors" : "";
            $first->release();'));
    }

    /** @dataProvider runtimes */
    public function testEveryCallThatAsksRedisLetsOthersRun(string $runtime): void
    {
        $output = $this->under($runtime, self::freezer($server = new Server()) . '
            $lock = $client->acquire("a", 600);
            $scope = Redlock\Scope::begin();
            foreach ([
                fn () => $client->acquire("b", 600)->name(),
                fn () => $client->acquire("c", 600, wait: 600)->name(),
                fn () => $client->adopt("a", $lock->token())->detach(),
                fn () => ($GLOBALS["holder"] = $client->inspect("b")->holders[0])->pid === getmypid(),
                fn () => $client->list("c")->current()->name,
                fn () => $client->forceRelease("b", holder: $GLOBALS["holder"]),
                fn () => $client->forceRelease("b"),
                $lock->check(...),
                fn () => $lock->extend(700),
                $lock->downgrade(...),
                $lock->upgrade(...),
                $scope->end(...),
                $lock->release(...),
                fn () => $client->acquire("d", 600)->name(),
                $client::releaseAll(...),
            ] as $call) {
                $freeze();
                $thawed = false;
                start(function () use ($thaw, &$thawed) { nap(); $thawed = $thaw(); });
                $result = json_encode($call());
                echo $thawed ? "$result " : "blocked ";
            }');
        self::assertSame('"b" "c" null true "c" true false null null null true null null "d" null ', $output);
        self::assertSame(0, $server->redis->exists('a', 'b', 'c', 'd'));
    }

    /** @dataProvider runtimes */
    public function testACancelledCoroutineLeavesTheQueue(string $runtime): void
    {
        self::assertSame('cancelled next', $this->under($runtime, '
            $lock = $client->acquire("a", 600);
            $cancel = start(function () use ($client) {
                try { $client->acquire("a", 600, wait: INF); } catch (Redlock\CancelledException) { echo "cancelled"; }
            });
            until(fn () => $client->inspect("a")->waiters === 1);
            $cancel();
            until(fn () => $client->inspect("a")->waiters === 0);
            $lock->release();
            echo $client->acquire("a", 600) ? " next" : " busy";'));
    }

    /** @dataProvider runtimes */
    public function testACancelledReleaseGoesOn(string $runtime): void
    {
        self::assertSame('cancelled cancelled free', $this->under($runtime, self::freezer($server = new Server()) . '
            $lock = $client->acquire("a", 600, renew: true);
            $scope = Redlock\Scope::begin();
            array_map(fn ($name) => $client->acquire($name, 600, renew: true), ["b", "c"]);
            $freeze();
            foreach ([$lock->release(...), $scope->end(...)] as $release) {
                $cancel = start(function () use ($release) {
                    try { $release(); } catch (Redlock\CancelledException) { echo "cancelled "; }
                });
                nap();
                $cancel();
                nap();
            }
            $thaw();
            until(fn () => !$client->list()->valid());
            echo "free";'));
    }

    /** @dataProvider runtimes */
    public function testAnOwnerAndAScopeBelongToOneCoroutine(string $runtime): void
    {
        self::assertSame('re-entered busy busy a', $this->under($runtime, '
            $take = fn () => $client->acquire("a", 600, owner: "checkout");
            $take();
            echo $take() ? "re-entered" : "busy";
            // The second starts when this one has ended, and Revolt gives it the same Fiber.
            start(function () use ($take, $client) {
                Redlock\Scope::run(function () use ($take, $client) {
                    echo $take() ? " both" : " busy";
                    $client->acquire("b", 600);
                });
                start(function () use ($take, $client) {
                    echo $take() ? " both " : " busy ", implode(array_column([...$client->list()], "name"));
                });
            });'));
    }

    /** @dataProvider runtimes */
    public function testAnObserverThatIsSuspendedHoldsNobodyElsesEventsBack(string $runtime): void
    {
        self::assertSame('slow quick', $this->under($runtime, '
            $heard = new ArrayObject();
            $client::observe(function ($event) use ($heard) {
                $heard[] = $event->name;
                until(fn () => count($heard) > 1);
            });
            start(fn () => $client->acquire("slow", 600));
            until(fn () => count($heard) === 1);
            $client->acquire("quick", 600);
            echo implode(" ", [...$heard]);'));
    }

    /** @dataProvider runtimes */
    public function testDestructorsSignalHandlersAndShutdownFunctionsCanLock(string $runtime): void
    {
        self::assertSame('destructor collected handler later shutdown ', $this->under($runtime, '
            $cycle = fn (string $name) => $client->synchronized($name, fn () => print "$name ", 600);
            register_shutdown_function($cycle, "shutdown");
            $doomed = fn (string $name) => new class ($cycle, $name) {
                function __construct(public $cycle, public $name, public $self = null) {}
                function __destruct() { ($this->cycle)($this->name); }
            };
            $doomed("destructor");
            $garbage = $doomed("collected");
            $garbage->self = $garbage;
            unset($garbage);
            gc_collect_cycles();
            until(fn () => $client->counters()->acquired === 2 && !$client->list()->valid());
            pcntl_signal(SIGUSR1, fn () => $cycle("handler"));
            posix_kill(getmypid(), SIGUSR1);
            pcntl_signal_dispatch();
            $cycle("later");'));
    }

    /** @dataProvider runtimes */
    public function testAFatalErrorFreesTheLocksOfSuspendedCoroutines(string $runtime): void
    {
        $output = $this->under($runtime, '
            $client->acquire("a", 600);
            start(fn () => $client->acquire("a", 600, wait: INF));
            until(fn () => $client->inspect("a")->waiters === 1);
            ini_set("memory_limit", "64M");
            str_repeat("x", 99 << 20);');
        self::assertStringContainsString('Allowed memory', $output);
        self::assertSame([0, 0], [$this->redis->exists('a'), $this->client->inspect('a')->waiters]);
    }

    /**
     * @testWith [false]
     *           [true]
     */
    public function testAFiberThatNoLoopRunsSharesTheMainProgramsOwners(bool $revoltIsLoaded): void
    {
        $loading = $revoltIsLoaded ? Runtimes::code('Revolt') . 'run(fn () => null);' : '';
        self::assertSame('[true,true,true,false]', $this->spawn($loading . '
            $take = fn (string $owner) => $client->acquire("a", 600, owner: $owner) !== null;
            $inFiber = fn (string $owner) => (new Fiber(fn () => Fiber::suspend($take($owner))))->start();
            echo json_encode([$inFiber("me"), $take("me"), $inFiber("me"), $inFiber("other")]);')->output());
    }

    /** Swoole lets other coroutines run while it loads a class. */
    public function testSwoolesFirstCoroutinesShareOneClientAndOneDescriptor(): void
    {
        $code = Runtimes::code('Swoole') . '
            Redlock\Client::observe(fn ($event) => $GLOBALS["heard"][] = $event->name);
            $descriptors = count(scandir("/proc/self/fd"));
            run(fn () => array_map(fn ($n) => start(function () use ($url, $n) {
                (new Redlock\Client($url))->mixed(true)->acquire("lock:$n", 600);
            }), range(1, 40)));
            echo count($heard), count(scandir("/proc/self/fd")) > $descriptors + 30 ? ", too many descriptors" : "";';
        self::assertSame('40', $this->php([...Runtimes::flags('Swoole'), '-r', self::program($code)])->output());
    }

    public function testASwooleCoroutineFindsAnExceptionThatAnotherIsLoading(): void
    {
        self::assertSame(str_repeat('!', 20), $this->under('Swoole', '
            $client->acquire("a", 600);
            spl_autoload_register(fn () => Swoole\Coroutine::sleep(0.01), prepend: true);
            foreach (range(1, 20) as $_) {
                start(function () use ($client) {
                    try { $client->synchronized("a", nap(...), 600); } catch (Redlock\BusyException) { echo "!"; }
                });
                nap();
            }'));
    }

    public function testASwooleCoroutineIsNotResumedWhileItLoadsTheExceptionOfItsCancellation(): void
    {
        self::assertSame('cancelled', $this->under('Swoole', '
            $lock = $client->acquire("a", 600);
            $cancel = start(function () use ($client) {
                try { $client->acquire("a", 600, wait: INF); } catch (Redlock\CancelledException) { echo "cancelled"; }
            });
            until(fn () => $client->inspect("a")->waiters === 1);
            spl_autoload_register(function ($class) {
                $class === Redlock\CancelledException::class && until(fn () => isset($GLOBALS["released"]));
            }, prepend: true);
            $cancel();
            $lock->release();
            until(fn () => $client->inspect("a")->waiters === 0);
            array_map(nap(...), range(1, 20));
            $GLOBALS["released"] = true;'));
    }

    public function testAFiberThatIsDestroyedCanStillRelease(): void
    {
        self::assertSame('free', $this->under('Fibers', '
            $fiber = new Fiber(function () use ($client) {
                $client->synchronized("a", function () { $GLOBALS["inside"] = true; Fiber::suspend(); }, 600);
            });
            $fiber->start();
            until(fn () => isset($GLOBALS["inside"]));
            unset($fiber);
            echo $client->inspect("a")->kind->value;'));
    }

    public function testAForkedChildWaitsOnAQueueOfItsOwn(): void
    {
        self::assertSame('child exclusive', $this->under('Fibers', '
            $scope = Redlock\Scope::begin();
            $client->acquire("a", 600);
            if (pcntl_fork() === 0) {
                $scope->end();
                exit($client->acquire("child", 600)->name());
            }
            pcntl_wait($status);
            echo " ", $client->inspect("a")->kind->value;'));
    }

    public function testFibersMayLoadTheLibraryTogetherWhileReadingAFileYields(): void
    {
        $output = $this->php(['-r', self::program(<<<'PHP'
            array_map(class_exists(...), [Redlock\Client::class, Redlock\Internal\Request::class,
                Redlock\Internal\ClientHandle::class, Redlock\Internal\Library::class, Redlock\Internal\Loops::class]);
            class SlowFile {
                static $text;
                public $context, $sent = 0;
                function stream_open() { return true; }
                function stream_read($most) {
                    $this->sent === 0 && Fiber::suspend();
                    return substr(self::$text, ($this->sent += $most) - $most, $most);
                }
                function stream_eof() { return $this->sent >= strlen(self::$text); }
                function stream_stat() { return []; }
            }
            SlowFile::$text = file_get_contents(getenv('HEADER'));
            stream_wrapper_unregister('file');
            stream_wrapper_register('file', SlowFile::class);
            foreach (range(0, 3) as $n) {
                ($fibers[] = new Fiber(fn () => (new Redlock\Client($url))->acquire("lock:$n", 600)))->start();
            }
            stream_wrapper_restore('file');
            foreach ($fibers as $fiber) {
                $fiber->resume();
                $loaded[] = spl_object_id(Redlock\Internal\Library::ffi());
            }
            echo count(array_unique($loaded)), ' ';
            array_map(fn ($fiber) => print (int) $fiber->getReturn()->isHeld(), $fibers);
            PHP)], ['HEADER' => __DIR__ . '/../redlock.h'])->output();
        self::assertSame('1 1111', $output);
    }

    public function testRevoltsMainProgramWaitsLikeAFiberUntilTheScriptEnds(): void
    {
        $code = Runtimes::code('Revolt') . '$client = new Redlock\Client($url);
            start(fn () => $client->synchronized("a", function () use ($client) {
                until(fn () => $client->inspect("a")->waiters === 1);
                echo "fiber ";
            }, 600));
            until(fn () => $client->counters()->acquired === 1);
            $client->synchronized("a", fn () => print "main ", 600, wait: 30);
            start(fn () => print "after the end");
            register_shutdown_function(fn () => $client->synchronized("a", fn () => print "shutdown", 600));';
        self::assertSame('fiber main shutdown', $this->php(['-r', self::program($code)])->output());
        $fpm = new Fpm('ffi.enable=true', $this->server->url);
        self::assertSame('fiber main shutdown', $fpm->get($fpm->page($code)));
    }

    public function testWhatASwooleCoroutineLeavesBehindCanReleaseInItsDestructor(): void
    {
        self::assertSame('context closure ', $this->under('Swoole', '
            $guard = fn (string $name) => new class ($client->acquire($name, 600)) {
                function __construct(public $lock) {}
                function __destruct() { $this->lock->release(); echo $this->lock->name(), " "; }
            };
            start(function () use ($guard) { Swoole\Coroutine::getContext()["guard"] = $guard("context"); });
            until(fn () => $client->counters()->acquired === 1 && !$client->list()->valid());
            $captured = $guard("closure");
            start(function () use ($captured) { nap(); });'));
    }

    public function testASwooleServersFirstRequestsArriveTogetherAndTakeTurns(): void
    {
        $port = Server::freePort();
        $script = ($folder = new Folder())->write('server.php', '<?php ' . self::program("\$port = $port;" . '
            $server = new Swoole\Http\Server("127.0.0.1", $port, SWOOLE_BASE);
            $server->set(["worker_num" => 1, "hook_flags" => SWOOLE_HOOK_ALL]);
            $server->on("workerStart", fn () => print "ready\n");
            $arrived = $inside = 0;
            $server->on("request", function ($request, $response) use ($url, &$arrived, &$inside) {
                for ($arrived++; $arrived < 4;) usleep(1000);
                Redlock\Scope::run(function () use ($url, $response, &$inside) {
                    (new Redlock\Client($url))->acquire("a", 600, wait: 60, owner: "checkout");
                    $inside++;
                    usleep(50000);
                    $response->end("inside: " . $inside--);
                });
            });
            $server->start();'));
        $swoole = $this->php([...Runtimes::flags('Swoole'), $script]);
        self::assertSame('ready', $swoole->line());
        $requests = array_map(fn () => stream_socket_client("tcp://127.0.0.1:$port"), range(1, 4));
        array_map(fn ($request) => fwrite($request, "GET / HTTP/1.0\r\n\r\n"), $requests);
        foreach ($requests as $request) {
            stream_set_timeout($request, Process::PATIENCE);
            self::assertStringEndsWith('inside: 1', stream_get_contents($request));
        }
    }

    /** What the code prints as a coroutine, which has $client. */
    private function under(string $runtime, string $code): string
    {
        $program = Runtimes::code($runtime) . "run(function () use (\$url) {
            \$client = new Redlock\\Client(\$url); $code
        });";
        return $this->php([...Runtimes::flags($runtime), '-r', self::program($program)])->output();
    }

    /** Code that makes $client this server's, with $freeze() and $thaw(). */
    private static function freezer(Server $server): string
    {
        return "\$client = new Redlock\\Client('$server->url?timeout=30s');
            \$freeze = fn () => posix_kill({$server->process->pid}, SIGSTOP);
            \$thaw = fn () => posix_kill({$server->process->pid}, SIGCONT);";
    }
}
