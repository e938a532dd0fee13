<?php

declare(strict_types=1);

namespace Redlock\Tests;

use PHPUnit\Framework\TestCase;
use Redlock\{Client, ClientInterface, Holder, Info, KeyedLockInterface, Kind, Lock, LockInterface};

final class InterfacesTest extends TestCase
{
    public function testAnApplicationCanDoubleTheClientAndItsLocks(): void
    {
        $lock = $this->createMock(LockInterface::class);
        $lock->expects(self::once())->method('release');
        $client = $this->createStub(ClientInterface::class);
        $client->method('acquire')->willReturn($lock);
        $client->method('inspect')->willReturn(new Info('a', Kind::Exclusive, holders: [new Holder('web', 7, 1.0)]));
        $client->acquire('a', ttl: 10.0, label: 'job')->release();
        self::assertSame('web', $client->inspect('a')->holders[0]->host);
    }

    /** PHP does not check the names of parameters, and callers use them. */
    public function testTheInterfacesHaveEveryPublicMethodWithTheSameParameters(): void
    {
        $describe = function (string $class): array {
            foreach ((new \ReflectionClass($class))->getMethods(\ReflectionMethod::IS_PUBLIC) as $method) {
                if (!$method->isStatic() && !preg_match('/^__|@internal/', $method->name . $method->getDocComment())) {
                    $methods[$method->name] = array_map(strval(...), $method->getParameters());
                }
            }
            return $methods;
        };
        self::assertEquals($describe(Client::class), $describe(ClientInterface::class));
        self::assertEquals($describe(Lock::class), $describe(KeyedLockInterface::class));
    }
}
