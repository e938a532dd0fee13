<?php

declare(strict_types=1);

namespace Redlock\Tests;

use Redlock\Tests\Support\{Certificates, Server, Yii2TestCase};
use Redlock\Yii2\{ConnectionUrl, LockHelper, Mutex};
use yii\base\{Event, InvalidConfigException};
use yii\redis\Connection;

final class Yii2ConnectionTest extends Yii2TestCase
{
    public function testTheLoginDatabaseAndSocketAreCarriedOver(): void
    {
        $password = ' p@ss:/?&#%41+ ';
        $server = new Server(['--requirepass', $password]);
        $server->redis->auth($password);
        $server->redis->rawCommand('ACL', 'SETUSER', 'a@pp', 'on', '>other', '~*', '+@all');
        $tcp = ['hostname' => '127.0.0.1', 'port' => "$server->port"];
        $this->assertSameServer($tcp + ['password' => $password, 'database' => null, 'dataTimeout' => -1]);
        $this->assertSameServer($tcp + ['username' => 'a@pp', 'password' => 'other', 'database' => '3']);
        $this->assertSameServer(['unixSocket' => $server->socket, 'password' => $password, 'database' => 5]);
    }

    public function testTlsIsCarriedOver(): void
    {
        $tls = new Certificates();
        [$server, $ca, $cert, $key, $both] = [$tls->server(), $tls->ca, $tls->cert, $tls->key, $tls->both];
        $config = fn (array $identity) => [
            'hostname' => '127.0.0.1',
            'port' => $server->port,
            'contextOptions' => ['ssl' => $identity + ['cafile' => $ca, 'peer_name' => 'redis.test']],
        ];
        $this->assertSameServer(['useSSL' => true] + $config(['local_cert' => $cert, 'local_pk' => $key]));
        $this->assertSameServer(['scheme' => 'tls'] + $config(['local_cert' => $both, 'verify_peer' => true]));
        $unverified = ['verify_peer' => false, 'verify_peer_name' => false, 'cafile' => $cert, 'peer_name' => 'other'];
        $this->assertSameServer(['useSSL' => true] + $config(['local_cert' => $both] + $unverified));
    }

    public function testAnOutageEndsByTheComponentsTimeoutWithItsException(): void
    {
        $server = new Server();
        $server->process->signal(SIGSTOP);
        $config = ['redis' => ['hostname' => '127.0.0.1', 'port' => $server->port, 'dataTimeout' => 0.05]];
        $calls = [
            fn () => (new Mutex($config))->acquire('a'),
            fn () => (new LockHelper($config))->setLock('a', 't'),
            fn () => (new LockHelper($config))->unLock('a', 't'),
        ];
        foreach ($calls as $call) {
            self::assertThrows(\yii\db\Exception::class, 'timed out', $call);
        }
        self::assertStringEndsWith('timeout=50ms', ConnectionUrl::of(new Connection($config['redis'])));
    }

    public function testTheConnectionIsAskedForItsDatabaseOnlyAfterItWasUsed(): void
    {
        [$mutex, $helper] = [new Mutex(), new LockHelper()];
        $this->redis->rawCommand('CONFIG', 'RESETSTAT');
        foreach ([[null, 0], [3, 1], [4, 2]] as [$database, $asked]) {
            $database && \Yii::$app->redis->select($database);
            foreach (["$database-a", "$database-b"] as $name) {
                self::assertSame([true, true], [$mutex->acquire($name), $helper->setLock($name, 't')]);
            }
            self::assertSame($asked, $this->timesRun('client'));
            self::assertStringStartsWith('keys=6,', $this->redis->info('keyspace')['db' . (int) $database]);
        }
    }

    public function testAServerThatWillNotTellTheDatabaseLeavesTheConfiguredOne(): void
    {
        $server = new Server();
        $server->redis->rawCommand('ACL', 'SETUSER', 'default', '-client');
        $mutex = new Mutex(['redis' => ['hostname' => '127.0.0.1', 'port' => $server->port, 'database' => 2]]);
        $mutex->redis->open();
        self::assertSame([true, ['db2']], [$mutex->acquire('a'), array_keys($server->redis->info('keyspace'))]);
        $mutex->release('a');
    }

    public function testAUrlNeedsNoRedisComponent(): void
    {
        \Yii::$app->clear('redis');
        self::assertTrue((new Mutex(['url' => $this->server->url]))->acquire('a'));
        self::assertTrue((new LockHelper(['url' => $this->server->url]))->setLock('b', 't'));
        self::assertSame(['t', 1], [$this->redis->get('b'), count($this->redis->keys('f341c*'))]);
    }

    public function testASettingThatCannotBeCarriedOverIsRefusedByName(): void
    {
        $rerouted = new class extends Connection {
            public function open(): void
            {
            }
        };
        $prefixing = new class extends Connection {
            public function executeCommand($name, $params = [])
            {
                return parent::executeCommand($name, ["app:$params[0]"] + $params);
            }
        };
        $refused = [
            'verify_peer_name' => ['useSSL' => true, 'contextOptions' => ['ssl' => ['verify_peer_name' => false]]],
            'passphrase' => ['scheme' => 'tls', 'contextOptions' => ['ssl' => ['passphrase' => 'hunter2']]],
            'bindto' => ['contextOptions' => ['socket' => ['bindto' => '127.0.0.1:0']]],
            'scheme' => ['scheme' => 'udp'],
            'useSSL' => ['useSSL' => true, 'unixSocket' => $this->server->socket],
            'afterOpen' => ['on afterOpen' => fn () => null],
            'open()' => $rerouted,
            'executeCommand()' => $prefixing,
            'yii\caching\ArrayCache' => ['class' => \yii\caching\ArrayCache::class],
        ];
        foreach ($refused as $name => $redis) {
            $thrown = self::assertThrows(InvalidConfigException::class, $name, fn () => new Mutex(['redis' => $redis]));
            self::assertStringNotContainsString('hunter2', $thrown->getMessage());
        }
    }

    public function testTheDebugToolbarsListenerIsNoAfterOpenHandler(): void
    {
        $refused = fn (array $config) => self::assertThrows(
            InvalidConfigException::class,
            'afterOpen',
            fn () => new Mutex($config),
        );
        try {
            Event::on('*', '*', fn () => null);
            Event::on(\yii\db\Connection::class, 'afterOpen', fn () => null);
            self::assertTrue((new Mutex())->acquire('a'));
            $refused(['redis' => ['on afterOpen' => fn () => null]]);
            Event::on(Connection::class, 'afterOpen', fn () => null);
            $refused([]);
        } finally {
            Event::offAll();
        }
    }

    private function assertSameServer(array $config): void
    {
        $mutex = new Mutex(['redis' => $config]);
        self::assertTrue($mutex->acquire('a'));
        self::assertSame($mutex->getLock('a')->token(), $mutex->redis->get($mutex->getLock('a')->name()));
        self::assertTrue($mutex->release('a'));
    }
}
