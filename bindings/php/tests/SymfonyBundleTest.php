<?php

declare(strict_types=1);

namespace Redlock\Tests;

use Redlock\{Client, ClientInterface, Kind};
use Redlock\Symfony\LockStore;
use Redlock\Tests\Support\{Apps, IndirectlyLockedCommand, Kernel, LockedCommand, Manual, TestCase};
use Symfony\Component\Console\Command\LockableTrait;
use Symfony\Component\Lock\Exception\InvalidArgumentException;
use Symfony\Component\Lock\LockFactory;
use Symfony\Component\Messenger\{Envelope, MessageBus, Middleware, Stamp};
use Symfony\Component\Scheduler\Generator\Checkpoint;

final class SymfonyBundleTest extends TestCase
{
    private Kernel $kernel;

    protected function setUp(): void
    {
        Apps::load('Symfony/Bundle/FrameworkBundle', 'Symfony/Component/Yaml', 'Symfony/Component/Console');
        Apps::load('Symfony/Component/Lock', 'Symfony/Component/Semaphore');
        parent::setUp();
    }

    public function testTheManualsConfigurationGivesOurStore(): void
    {
        $factory = $this->service('lock.factory', Manual::blocks('symfony.md', 'yaml')[0]);
        $ship = fn () => self::assertSame(Kind::Exclusive, $this->client->inspect('order:42')->kind);
        eval(str_replace('ship()', '$ship()', Manual::blocks('symfony.md', 'php')[1]));
        self::assertSame([1, Kind::Free], [self::getCount(), $this->client->inspect('order:42')->kind]);
    }

    public function testADsnMayComeFromTheEnvironmentAndOthersStaySymfonys(): void
    {
        $yaml = "parameters: {env(DSN): 'redlock://127.0.0.1:6379?prefix=p:&renew=true'}\n"
            . "framework: {lock: {default: '%env(DSN)%', old: 'redis://127.0.0.1:6379', local: flock}}";
        $lock = $this->service('lock.factory', $yaml)->createLock('a');
        self::assertSame([true, null], [$lock->acquire(), $lock->getRemainingLifetime()]);
        self::assertSame(Kind::Exclusive, $this->client->inspect('p:a')->kind);
        $local = $this->service('lock.local.factory', $yaml)->createLock('redlock-test-' . getmypid());
        self::assertSame([true, 1], [$local->acquire(), iterator_count($this->client->list())]);
    }

    /**
     * @testWith ["renew=maybe", "renew"]
     *           ["tmeout=1s", "tmeout"]
     */
    public function testABadDsnIsRefusedByName(string $option, string $name): void
    {
        $make = fn () => $this->service('lock.factory', "framework: {lock: 'redlock:redis://:hunter2@host?$option'}");
        $refusal = self::assertThrows(InvalidArgumentException::class, $name, $make);
        self::assertStringNotContainsString('hunter2', $refusal->getMessage());
    }

    public function testTheManualsSemaphoreIsOurs(): void
    {
        self::since('6.1', Kernel::VERSION_ID >= 60100);
        $factory = $this->service('semaphore.factory', Manual::blocks('symfony.md', 'yaml')[1]);
        $semaphore = $factory->createSemaphore('a', 3);
        self::assertSame([true, 3], [$semaphore->acquire(), $this->client->inspect('{a}')->limit]);
    }

    public function testOneOfTheSchedulersWorkersHasTheSchedule(): void
    {
        Apps::load('Symfony/Component/Messenger', 'Symfony/Component/Scheduler');
        $factory = $this->service('lock.factory', Manual::blocks('symfony.md', 'yaml')[0]);
        [$first, $second] = array_map(fn () => new Checkpoint('s', $factory->createLock('schedule')), [1, 2]);
        $now = new \DateTimeImmutable();
        self::assertSame([true, true, false], [$first->acquire($now), $first->acquire($now), $second->acquire($now)]);
        $first->release($now, $now->modify('+1 hour'));
        $this->assertTtl(3_900_000, 'schedule');
        $first->release($now, null);
        self::assertTrue($second->acquire($now));
    }

    public function testMessengerDropsADuplicateUntilTheFirstIsHandled(): void
    {
        Apps::load('Symfony/Component/Messenger');
        self::since('7.3', class_exists(Middleware\DeduplicateMiddleware::class));
        $factory = $this->service('lock.factory', Manual::blocks('symfony.md', 'yaml')[0]);
        $bus = new MessageBus([new Middleware\DeduplicateMiddleware($factory)]);
        $send = fn () => serialize($bus->dispatch(new Envelope(new \stdClass(), [new Stamp\DeduplicateStamp('a')])));
        [$first, $duplicate] = [$send(), $send()];
        foreach ([$duplicate => 1, $first => 0] as $message => $held) {
            $bus->dispatch(unserialize($message)->with(new Stamp\ReceivedStamp('queue')));
            self::assertSame($held, $this->redis->exists('a'));
        }
    }

    /** @dataProvider commands */
    public function testACommandWithLockableTraitUsesTheDefaultStore(string $definition): void
    {
        self::since('7.1', property_exists(LockableTrait::class, 'lockFactory'));
        $command = $this->service('command', Manual::blocks('symfony.md', 'yaml')[0], "
            base: {class: " . LockedCommand::class . ", abstract: true}
            command: {{$definition}, tags: [{name: console.command, command: report}]}");
        self::assertSame([true, Kind::Exclusive], [$command->begin(), $this->client->inspect('report')->kind]);
        $command->end();
        self::assertSame(Kind::Free, $this->client->inspect('report')->kind);
        self::assertSame(str_contains($definition, 'configurator'), $command->getDescription() === 'configured');
    }

    public static function commands(): iterable
    {
        yield 'directly' => ['class: ' . LockedCommand::class];
        yield 'through another trait' => ['class: ' . IndirectlyLockedCommand::class];
        yield "as a parent service's class" => ['parent: base'];
        yield 'with a configurator' => ['parent: base, configurator: [' . LockedCommand::class . ', describe]'];
    }

    public function testTheManualsLockIsRenewedFencedAndLabelled(): void
    {
        $store = $this->service(LockStore::class, Manual::blocks('symfony.md', 'yaml')[0]);
        $factory = new LockFactory($store);
        $ship = function (int $fence): void {
            self::assertGreaterThan(0, $fence);
            self::assertSame('nightly import', $this->client->inspect('import')->holders[0]->label);
        };
        eval(str_replace('ship(', '$ship(', Manual::blocks('symfony.md', 'php')[2]));
        self::assertSame([2, 0], [self::getCount(), $this->redis->exists('import')]);
    }

    public function testTheContainersClientHasTheDefaultStoresKeys(): void
    {
        $dsn = 'redlock://127.0.0.1:6379?prefix=p:&renew=true';
        $this->service(ClientInterface::class, "framework: {lock: '$dsn'}")->acquire('a', 60);
        self::assertSame(['p:a'], $this->redis->keys('*'));
        $other = fn () => $this->service(Client::class, 'framework: {lock: flock}');
        self::assertThrows(InvalidArgumentException::class, 'starts with `redlock:`', $other);
    }

    private static function since(string $version, bool $present): void
    {
        $present || self::markTestSkipped("Symfony has this from $version on, and this is " . Kernel::VERSION);
    }

    private function service(string $id, string $yaml, string $services = ''): object
    {
        $yaml = str_replace('127.0.0.1:6379', "127.0.0.1:{$this->server->port}", $yaml);
        $this->kernel = new Kernel("$yaml\nservices:\n            wanted: {alias: $id, public: true}$services");
        return $this->kernel->getContainer()->get('wanted');
    }
}
