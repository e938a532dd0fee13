<?php

declare(strict_types=1);

namespace Redlock\Tests;

use Redlock\{Client, InvalidException};
use Redlock\Tests\Support\Yii2TestCase;
use Redlock\Yii2\LockHelper;

final class LockHelperTest extends Yii2TestCase
{
    private LockHelper $helper;

    protected function setUp(): void
    {
        parent::setUp();
        $this->helper = LockHelper::instance(refresh: true);
    }

    public function testItIsASingletonWithAClockAndRandomTokens(): void
    {
        self::assertSame($this->helper, LockHelper::instance());
        self::assertEqualsWithDelta(time() * 1000, $this->helper->getMicroTime(), 10_000);
        self::assertMatchesRegularExpression('/^order-[0-9a-f]{32}$/', $this->helper->getToken('order-'));
        self::assertNotSame($this->helper->getToken(), $this->helper->getToken());
    }

    public function testALockIsTheTokenAtTheRawKeyForTenSeconds(): void
    {
        self::assertSame([true, false], [$this->helper->setLock('k', 't'), $this->helper->setLock('k', 't')]);
        self::assertSame('t', $this->helper->get('k'), 'other calls go to the component');
        $this->assertTtl(10_000, 'k');
        self::assertSame([true, false], [$this->helper->unLock('k', 't'), $this->helper->unLock('k', 't')]);
        self::assertSame(0, $this->redis->dbSize());
    }

    public function testEmptyKeysAreFalseAndBadArgumentsAreRefused(): void
    {
        foreach (['', null, false] as $empty) {
            self::assertFalse($this->helper->setLock($empty, 't'));
            self::assertSame([false, false], [$this->helper->unLock($empty, 't'), $this->helper->unLock('k', $empty)]);
        }
        self::assertThrows(InvalidException::class, 'token', fn () => $this->helper->setLock('k', ''));
        self::assertThrows(InvalidException::class, 'ttl', fn () => $this->helper->setLock('k', 't', 0));
        self::assertThrows(InvalidException::class, 'ttl is "1h"', fn () => $this->helper->setLock('k', 't', '1h'));
    }

    public function testIntegersWorkAndTokensAreComparedExactly(): void
    {
        self::assertTrue($this->helper->setLock(0, 1000, '60'));
        foreach (['1e3', '01000', '1000.0', 0] as $similar) {
            self::assertFalse($this->helper->unLock(0, $similar));
        }
        $this->assertTtl(60_000, '0');
        self::assertSame([true, false], [$this->helper->setLock('k', 0, 60), $this->helper->unLock('k', false)]);
        self::assertTrue($this->helper->unLock('0', 1000));
    }

    public function testALockOutlivesItsRequestAndIsUnlockedElsewhere(): void
    {
        $set = self::APP . 'echo Redlock\Yii2\LockHelper::instance()->setLock("theirs", 1, 60);';
        self::assertSame('1', $this->spawn($set)->output());
        $this->helper->setLock('ours', 1, 60);
        Client::releaseAll();
        self::assertSame([true, true], [$this->helper->unLock('theirs', 1), $this->helper->unLock('ours', 1)]);
    }

    public function testASettingThatChangesAppliesToTheNextLockAndLocksAreFreedWhereTheyWereTaken(): void
    {
        $this->helper->setLock('before', 't');
        $this->helper->url = "{$this->server->url}/3";
        $this->helper->setLock('after', 't');
        self::assertSame([1, 0], [$this->redis->exists('before'), $this->redis->exists('after')]);
        self::assertSame([true, true], [$this->helper->unLock('before', 't'), $this->helper->unLock('after', 't')]);
        self::assertSame([], $this->redis->info('keyspace'));
    }

    public function testTenantsWithOneKeyAndTokenDoNotUnlockEachOther(): void
    {
        foreach ([3, 4] as $tenant) {
            $this->helper->select($tenant);
            self::assertTrue($this->helper->setLock('k', 1));
        }
        $this->helper->select(3);
        self::assertSame([true, ['db4']], [$this->helper->unLock('k', 1), array_keys($this->redis->info('keyspace'))]);
    }

    public function testABadSettingIsRefusedWhenTheHelperIsMade(): void
    {
        $settings = ['tmeout' => ['url' => 'host?tmeout=1s'], 'scheme' => ['redis' => ['scheme' => 'udp']]];
        foreach ($settings as $cause => $bad) {
            self::assertThrows(\yii\base\InvalidConfigException::class, $cause, fn () => new LockHelper($bad));
        }
    }

    public function testItSharesLocksWithTheOldHelper(): void
    {
        $this->redis->set('old', 't', ['nx', 'ex' => 60]);
        self::assertSame([false, true], [$this->helper->setLock('old', 'u'), $this->helper->unLock('old', 't')]);

        $this->helper->setLock('new', 1);
        self::assertFalse($this->redis->set('new', 'u', ['nx', 'ex' => 60]));
        $this->redis->del('new');
        self::assertTrue($this->helper->setLock('new', 1));
    }
}
