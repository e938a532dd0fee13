<?php

declare(strict_types=1);

namespace Redlock\Tests;

use Illuminate\Console\Scheduling\{CacheEventMutex, Event, Schedule};
use Redlock\Tests\Support\{Folder, LaravelTestCase, Process};

/** The store's `renew_scheduled`. */
final class LaravelSchedulerTest extends LaravelTestCase
{
    private const OPTIONS = ['cache.stores.redis.renew_scheduled' => true, 'cache.stores.redis.renewed_ttl' => 1.5];

    private Folder $folder;

    public function testALaravelWhoseSchedulerTakesNoLockRefusesTheOption(): void
    {
        $mutex = $this->boot(self::OPTIONS)->make(CacheEventMutex::class);
        $create = fn () => $mutex->create(new Event($mutex, 'report'));
        method_exists($mutex, 'shouldUseLocks')
            ? self::assertSame([true, false], [$create(), $create()])
            : self::assertThrows(\InvalidArgumentException::class, 'renew_scheduled', $create);
    }

    public function testATaskKeepsOldAndNewHostsOutWhileItRunsAndNotOnceItIsKilled(): void
    {
        $task = '->call(function () { echo "ran\n"; fgets(STDIN); })->name("report")';
        $first = $this->schedule($task);
        self::assertSame('ran', $first->line());
        usleep(1_600_000);
        foreach ([self::OPTIONS, ['cache.default' => 'stock']] as $host) {
            self::assertSame('skipped', $this->schedule($task, $host)->line());
        }
        $first->signal(SIGKILL);
        self::eventually(fn () => $this->locks() === []);
        $second = $this->schedule($task);
        self::assertSame('ran', $second->line());
        $second->proceed();
        self::assertSame(['ended', []], [$second->line(), $this->locks()]);
    }

    /**
     * @testWith ["->runInBackground()"]
     *           [""]
     */
    public function testAnArtisanCommandRenewsTheLockOfASchedulerThatHasGone(string $how): void
    {
        $scheduler = $this->schedule("->command('report')$how");
        self::eventually(fn () => $this->redis->exists('pid') === 1);
        $pid = (int) $this->redis->get('pid');
        try {
            $scheduler->signal(SIGKILL);
            usleep(1_600_000);
            self::assertCount(1, $this->locks());
        } finally {
            posix_kill($pid, SIGKILL);
        }
        self::eventually(fn () => $this->locks() === []);
    }

    public function testAnotherProgramInTheBackgroundKeepsLaravelsExpiry(): void
    {
        self::assertSame('ended', $this->schedule('->exec("true")->runInBackground()')->line());
        $this->assertTtl(86_400_000, $this->locks()[0]);
    }

    /** Runs a task as `schedule:run` does. Its `artisan` has one command, and `schedule:finish` is as if killed. */
    private function schedule(string $task, array $settings = self::OPTIONS): Process
    {
        if (!method_exists(CacheEventMutex::class, 'shouldUseLocks')) {
            self::markTestSkipped("Laravel 8's scheduler takes no lock");
        }
        $this->folder ??= new Folder();
        $artisan = $this->folder->write('artisan', '<?php $argv[1] === "report" || exit;' . self::program('
            Redlock\Tests\Support\Laravel::app($url, ' . var_export($settings, true) . ');
            $redis = new Redis();
            $redis->connect("127.0.0.1", parse_url($url, PHP_URL_PORT));
            $redis->set("pid", getmypid());
            sleep(' . Process::PATIENCE . ');'));
        return $this->spawnApp('define("ARTISAN_BINARY", ' . var_export($artisan, true) . ');
            $event = (new ' . Schedule::class . ')' . $task . '->withoutOverlapping();
            echo $event->filtersPass($app) ? [$event->run($app), "ended\n"][1] : "skipped\n";
            fgets(STDIN);', $settings);
    }

    private function locks(): array
    {
        return [...preg_grep('/:redlock:/', $this->redis->keys('*schedule-*'), PREG_GREP_INVERT)];
    }
}
