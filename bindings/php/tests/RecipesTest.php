<?php

declare(strict_types=1);

namespace Redlock\Tests;

use Redlock\Tests\Support\Manual;
use Redlock\Tests\Support\Process;
use Redlock\Tests\Support\TestCase;

/** Runs docs/recipes.md on several hosts at once. */
final class RecipesTest extends TestCase
{
    /** @return list<Process> */
    private function hosts(int $count, int $recipe, string $application): array
    {
        $code = '$redis = new Redis(); $redis->connect("127.0.0.1", parse_url($url, PHP_URL_PORT));'
            . $application . Manual::blocks('recipes.md', 'php')[$recipe] . 'echo $value ?? "";';
        return array_map(fn () => $this->spawn($code), range(1, $count));
    }

    private function printed(int $count, int $recipe, string $application): string
    {
        return implode(array_map(fn ($host) => $host->output(), $this->hosts($count, $recipe, $application)));
    }

    public function testALeaderStepsDownWhenItsLockIsLost(): void
    {
        $hosts = $this->hosts(2, 0, '
            function stopping() { return $GLOBALS["redis"]->exists("stop"); }
            function leadOneStep($fence) { $GLOBALS["redis"]->hSet("led", getmypid(), $fence); usleep(5000); }');
        $this->awaitWaiters('leader', 1);
        self::eventually(fn () => $this->redis->hLen('led') === 1);
        $first = array_key_first($this->redis->hGetAll('led'));
        $this->client->forceRelease('leader');

        self::eventually(fn () => $this->redis->hLen('led') === 2);
        self::eventually(fn () => ($this->client->inspect('leader')->queue[0]->pid ?? 0) === $first);
        $fences = $this->redis->hGetAll('led');
        self::assertLessThan(max($fences), $fences[$first]);
        $this->redis->set('stop', '1');
        self::assertSame(['', ''], array_map(fn ($host) => $host->output(), $hosts));
    }

    public function testAJobRunsOnceEvenIfAHostIsLate(): void
    {
        $application = 'function sendReport() { echo "sent"; }';
        self::assertSame('sent', $this->printed(3, 1, $application) . $this->printed(1, 1, $application));
    }

    public function testAJobThatHasRunDoesNotFailAtItsRelease(): void
    {
        $application = 'ini_set("error_log", "/dev/null");
            function sendReport() { $GLOBALS["redis"]->del("nightly"); echo "sent"; }';
        self::assertSame('sent', $this->printed(1, 1, $application));
    }

    public function testAFormIsTakenOnceButMayBeSentAgainAfterAFailure(): void
    {
        $failing = '$formId = 7; function placeOrder() { throw new Exception("declined"); }';
        self::assertStringContainsString('declined', $this->printed(1, 2, $failing));
        $working = '$formId = 7; function placeOrder() { echo "placed"; }';
        self::assertSame('placed', $this->printed(3, 2, $working) . $this->printed(1, 2, $working));
    }

    public function testOneCallerFillsTheCache(): void
    {
        $output = $this->printed(4, 3, '
            function cacheGet($key) { return $GLOBALS["redis"]->get($key) ?: null; }
            function cacheSet($key, $value) { $GLOBALS["redis"]->set($key, $value); return $value; }
            function computePrices() {
                while ($GLOBALS["client"]->inspect("fill:prices")->waiters < 3) usleep(2000);
                return "p" . $GLOBALS["redis"]->incr("computed");
            }');
        self::assertSame('p1p1p1p1', $output);
    }
}
