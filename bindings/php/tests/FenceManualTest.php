<?php

declare(strict_types=1);

namespace Redlock\Tests;

use Redlock\FenceTable;
use Redlock\Tests\Support\{Database, FenceTestCase, Manual};

/** Runs docs/fences.md, whose SQL is what other languages and users' migrations go by. */
final class FenceManualTest extends FenceTestCase
{
    /** @dataProvider databases */
    public function testTheFirstExampleSellsOnlyWhatIsInStock(string $driver): void
    {
        $database = Database::fresh($driver);
        $sale = Manual::blocks('fences.md', 'php')[0];
        self::assertSame('', $this->spawn("\$pdo = new PDO('$database->dsn'); $sale $sale")->output());
        self::assertSame(0, $database->quantity());
        self::assertCount(1, $database->fences());
    }

    /** @dataProvider databases */
    public function testTheDocumentedSqlAndTheBindingFenceEachOther(string $driver): void
    {
        $this->database = Database::fresh($driver);
        $this->pdo = $this->database->pdo();
        $this->fences = new FenceTable($this->pdo);
        array_map($this->pdo->exec(...), $this->database->documented('create'));
        preg_match('/digest `(\w{64})`/', file_get_contents(self::ROOT . '/docs/fences.md'), $example);
        $admits = function (int $fence) use ($example, $driver): bool {
            $this->pdo->beginTransaction();
            foreach ($this->database->documented('raise') as $sql) {
                $result = $this->pdo->query(strtr($sql, [':digest' => "'$example[1]'", ':fence' => $fence]));
            }
            $ours = $driver === 'mysql' ? $result->fetchColumn(1) === $fence : $result->rowCount() === 1;
            $ours ? $this->pdo->commit() : $this->pdo->rollBack();
            return $ours;
        };

        $lock = $this->lock('shop:order:42');
        self::assertTrue($admits($lock->fence() - 1));
        $this->assertWorks($lock);
        self::assertFalse($admits($lock->fence() - 1));
        self::assertTrue($admits($lock->fence()));
        self::assertTrue($admits($lock->fence() + 1));
        $this->assertRefused($lock);
    }

    /** @dataProvider databases */
    public function testPruningDeletesOnlyRowsThatWereNotRaisedForADay(string $driver): void
    {
        $this->open($driver);
        [$old, $raisedAgain] = [$this->lock('old'), $this->lock('raised again')];
        array_map($this->assertWorks(...), [$old, $raisedAgain]);
        $this->pdo->exec('UPDATE redlock_fences SET raised_at = raised_at - 3700');
        $this->assertWorks($this->lock('recent'));
        $this->pdo->exec('UPDATE redlock_fences SET raised_at = raised_at - 82800');
        $this->assertWorks($raisedAgain);

        array_map($this->pdo->exec(...), $this->database->documented('prune'));
        $kept = [hash('sha256', 'recent'), hash('sha256', 'raised again')];
        self::assertEqualsCanonicalizing($kept, array_keys($this->database->fences()));
        $this->assertWorks($old);
    }

    public function testDataInRedisIsWrittenOnlyWhileTheTokenHoldsTheLock(): void
    {
        $add = fn (string $meanwhile) => $this->spawn('
            $redis = new Redis(); $redis->connect("127.0.0.1", parse_url($url, PHP_URL_PORT));
            function priceOfItem() { global $redis, $client; ' . $meanwhile . ' return 5; }'
            . Manual::blocks('fences.md', 'php')[1])->output();
        self::assertSame('', $add('') . $add(''));
        self::assertSame('10', $this->redis->get('{cart:7}:total'));

        $overtaken = '$redis->del("{cart:7}:lock"); $client->acquire("{cart:7}:lock", ttl: 60.0);
            $redis->set("{cart:7}:total", 100);';
        self::assertStringContainsString('the total was not written', $add($overtaken));
        self::assertSame('100', $this->redis->get('{cart:7}:total'));
    }
}
