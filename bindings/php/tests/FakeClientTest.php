<?php

declare(strict_types=1);

namespace Redlock\Tests;

use Redlock\{BusyException, ClientInterface, FenceTable, LostException, RedlockException};
use Redlock\Testing\FakeClient;
use Redlock\Tests\Support\TestCase;

final class FakeClientTest extends TestCase
{
    public function testItAnswersAsARealClientDoes(): void
    {
        $calls = [
            '[$a = $c->acquire("a", 60, label: "job"), $c->acquire("a", 60), $c->acquire("b", 60, also: ["a"])]',
            '[$c->inspect("a")->kind, $c->inspect("a")->holders[0]->label, $c->inspect("b")->kind, $a->fence()]',
            '$c->synchronized("a", fn () => 1, 60)',
            '$c->adopt("a", "wrong")',
            '[$c->adopt("a", $a->token())->name(), $a->release(), $a->release(), $a->isHeld(), $a->remaining()]',
            '$a->extend(60)',
            '[$c->acquire("s", 60, limit: 3, permits: 2), $c->acquire("s", 60, limit: 3, permits: 2)]',
            '[$c->acquire("s", 60, limit: 3), $c->inspect("s")->permits, $c->inspect("s")->limit]',
            '[$r = $c->acquire("r", 60, shared: true), $q = $c->acquire("r", 60, shared: true), $c->acquire("r", 60)]',
            '[$r->upgrade(), $q->release(), $r->upgrade(), $r->kind(), $r->downgrade(), $r->kind()]',
            '[$o = $c->acquire("o", 60, owner: "me"), $c->acquire("o", 60, owner: "me")->release(), $o->isHeld()]',
            '[$f = $c->acquire("g", 60, fence: true, also: ["f"]), array_column($f->keys(), "key"), $f->release()]',
            '$c->acquire("g", 60, fence: true)->fence() > $f->fence()',
            '[$c->synchronized("d", fn ($lock) => $lock->detach(), 60), iterator_count($c->list("d"))]',
            '$c->synchronized("e", fn () => $c->forceRelease("e"), 60)',
            '$c->acquire("", 60)',
            '$c->acquire("t", 0)',
        ];
        $answers = function (ClientInterface $c) use ($calls): array {
            foreach ($calls as $call) {
                try {
                    $answers[$call] = preg_replace('/\{.*?\}/', 'lock', json_encode(eval("return $call;")));
                } catch (RedlockException $thrown) {
                    $answers[$call] = $thrown::class;
                }
            }
            return $answers;
        };
        self::assertSame($answers($this->client), $answers(new FakeClient()));
    }

    public function testANameIsBusyUntilItIsForcedFree(): void
    {
        $fake = new FakeClient();
        $fake->makeBusy('a');
        self::assertThrows(BusyException::class, '"a"', fn () => $fake->synchronized('a', fn () => 1, 10, wait: INF));
        self::assertSame([[], [], true], [$fake->acquired(), $fake->held(), $fake->forceRelease('a')]);
        $fake->acquire('a', 10)->release();
        $fake->acquire('a', 10, also: [7]);
        self::assertSame([['a', 'a', '7'], ['a', '7']], [$fake->acquired(), $fake->held()]);
        self::assertSame([2, 1], [$fake->counters()->acquired, $fake->counters()->busy]);
    }

    public function testALockIsLostNowOrElseTheNextOneIs(): void
    {
        $fake = new FakeClient();
        $lock = $fake->acquire('a', 10);
        $fake->lose('a');
        self::assertThrows(LostException::class, '"a"', $lock->assertHeld(...));
        $fake->lose('a');
        self::assertThrows(LostException::class, '"a"', fn () => $fake->synchronized('a', fn () => 1, 10));
        self::assertSame(1, $fake->synchronized('a', fn () => 1, 10));
    }

    public function testItsLocksWorkWithATableOfFences(): void
    {
        $fences = new FenceTable(new \PDO('sqlite::memory:'));
        $fences->create();
        [$stale, $next] = array_map(fn () => (new FakeClient())->acquire('a', 10, fence: true), [1, 2]);
        self::assertSame('ran', $fences->transaction($next, fn () => 'ran'));
        self::assertThrows(LostException::class, 'fence', fn () => $fences->transaction($stale, fn () => 'ran'));
    }

    public function testItNeedsNoFfi(): void
    {
        $code = self::program('echo (new Redlock\Testing\FakeClient())->synchronized("a", fn () => "ran", 10);');
        self::assertSame('ran', $this->php(['-d', 'ffi.enable=0', '-r', $code])->output());
    }
}
