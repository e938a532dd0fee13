<?php

declare(strict_types=1);

namespace Redlock\Tests;

use Redlock\{BusyException, Client, InvalidException, Lock, LostException, UnavailableException};
use Redlock\Tests\Support\{Server, TestCase};

final class LockingTest extends TestCase
{
    public function testADetachedLockIsAdoptedInAnotherProcess(): void
    {
        $token = $this->spawn('$l = $client->acquire("a", 60); $l->detach(); echo $l->token();')->output();
        self::assertThrows(LostException::class, '"a"', fn () => $this->client->adopt('a', 'wrong'));
        $this->client->adopt('a', $token)->release();
        self::assertSame(0, $this->redis->exists('a'));
    }

    public function testSynchronizedReturnsTheResultAndReleases(): void
    {
        $work = fn (Lock $lock) => $this->redis->get('a') === $lock->token() ? 'held' : 'not held';
        self::assertSame('held', $this->client->synchronized('a', $work, ttl: 10.0, wait: 2.0));
        self::assertSame(0, $this->redis->exists('a'));
    }

    public function testSynchronizedLeavesALockThatTheWorkDetached(): void
    {
        $detach = function (Lock $lock): string {
            $lock->detach();
            return $lock->token();
        };
        self::assertSame($this->client->synchronized('a', $detach, 60.0), $this->redis->get('a'));

        $fail = fn (Lock $lock) => throw new \DomainException($detach($lock));
        $thrown = self::assertThrows(\DomainException::class, '', fn () => $this->client->synchronized('b', $fail, 60));
        self::assertSame($thrown->getMessage(), $this->redis->get('b'));

        $handOver = fn (Lock $lock) => $this->client->adopt('c', $detach($lock))->release();
        self::assertNull($this->client->synchronized('c', $handOver, 60.0));
    }

    public function testSynchronizedDoesNotRunTheWorkWhenBusy(): void
    {
        $this->client->acquire('a', 10.0);
        foreach ([0.0, 0.03] as $wait) {
            $call = fn () => $this->client->synchronized('a', fn () => self::fail('it ran'), 10.0, $wait);
            self::assertThrows(BusyException::class, '"a" is busy', $call);
        }
    }

    public function testSynchronizedReportsALossDuringTheWork(): void
    {
        foreach ([fn () => $this->awaitExpiry('a'), fn () => $this->redis->del('a')] as $work) {
            self::assertThrows(LostException::class, '"a"', fn () => $this->client->synchronized('a', $work, 0.3));
        }
    }

    public function testTheExceptionOfTheWorkOutranksALoss(): void
    {
        foreach (['a', 'other'] as $deleted) {
            $work = fn () => throw new \DomainException('deleted ' . $this->redis->del($deleted));
            self::assertThrows(\DomainException::class, 'deleted', fn () => $this->client->synchronized('a', $work, 9));
            self::assertSame(0, $this->redis->exists('a'));
        }
    }

    public function testSynchronizedKeepsTheResultWhenOnlyTheReleaseFails(): void
    {
        $server = new Server();
        $client = new Client("$server->url?timeout=500ms");
        self::assertTrue($client->synchronized('a', fn () => posix_kill($server->process->pid, SIGSTOP), 600.0));
        $server->process->signal(SIGCONT);
        self::eventually(fn () => $server->redis->exists('a') === 0);
        self::assertGreaterThan(0, $client->counters()->errors);
    }

    /** @dataProvider badArguments */
    public function testABadArgumentIsRefusedWithItsCause(array $arguments, string $cause): void
    {
        $call = fn () => $this->client->acquire(...$arguments + ['name' => 'a', 'ttl' => 1.0]);
        self::assertThrows(InvalidException::class, $cause, $call);
        self::assertSame(0, $this->redis->dbSize());
    }

    public static function badArguments(): iterable
    {
        foreach ([0.0, -1.0, -0.001, 0.005, NAN, INF, -INF, 1e30, -1e30] as $ttl) {
            yield "ttl $ttl" => [['ttl' => $ttl], 'ttl'];
        }
        foreach ([-1.0, -0.001, NAN, -INF] as $wait) {
            yield "wait $wait" => [['wait' => $wait], 'INF for no limit'];
        }
        yield 'empty name' => [['name' => ''], 'name'];
        yield 'long name' => [['name' => str_repeat('x', 65537), 'wait' => 1.0], 'name'];
        yield 'empty token' => [['token' => ''], 'token'];
        yield 'empty owner' => [['owner' => ''], 'owner'];
        yield 'no permits' => [['limit' => 0], 'limit'];
        yield 'negative limit' => [['limit' => -1], 'limit'];
        yield 'limit that wraps to 1' => [['limit' => 2 ** 32 + 1], 'limit'];
        yield 'max hold of 0' => [['maxHold' => 0.0], 'max hold'];
        yield 'max hold of NAN' => [['maxHold' => NAN], 'max hold'];
        yield 'nested names' => [['also' => [['b']]], 'type array'];
    }

    public function testAHugeWaitIsNoError(): void
    {
        self::assertNotNull($this->client->acquire('a', 10.0, wait: PHP_INT_MAX));
    }

    public function testABadUrlIsRefusedAndNoTraceShowsItsPassword(): void
    {
        foreach (['?tmeout=1s' => 'tmeout', '\0/1' => 'NUL'] as $tail => $cause) {
            $code = self::program('new Redlock\Client(str_replace("//", "//:hunter2@", $url) . "' . $tail . '");');
            $settings = ['-d', 'zend.exception_ignore_args=0', '-d', 'zend.exception_string_param_max_len=999'];
            $output = $this->php([...$settings, '-r', $code])->output();
            self::assertMatchesRegularExpression("/InvalidException.*$cause.*Stack trace/s", $output);
            self::assertStringNotContainsString('hunter2', $output);
        }
    }

    public function testARefusalIsUnavailableAndNeverBusy(): void
    {
        $server = new Server(['--requirepass', 'right']);
        $client = new Client("redis://:hunter2@127.0.0.1:$server->port");
        $thrown = self::assertThrows(UnavailableException::class, 'password', fn () => $client->acquire('a', 1.0));
        self::assertStringNotContainsString('hunter2', $thrown->getMessage() . print_r($client, true));

        $client = new Client("unix://$server->socket.missing");
        self::assertThrows(UnavailableException::class, 'sock.missing', fn () => $client->acquire('a', 1.0));
    }

    public function testALockCannotBeCopiedAndItsDumpHidesTheToken(): void
    {
        $lock = $this->client->acquire('a', 10.0);
        self::assertThrows(InvalidException::class, 'adopt', fn () => serialize($lock));
        self::assertThrows(\Error::class, '__clone', fn () => clone $lock);
        self::assertStringContainsString('[name] => a', print_r($lock, true));
        self::assertStringNotContainsString($lock->token(), print_r($lock, true));
    }
}
