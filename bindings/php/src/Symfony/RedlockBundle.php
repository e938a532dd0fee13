<?php

declare(strict_types=1);

namespace Redlock\Symfony;

use Symfony\Component\DependencyInjection\Compiler\CompilerPassInterface;
use Symfony\Component\DependencyInjection\ContainerBuilder;
use Symfony\Component\DependencyInjection\Definition;
use Symfony\Component\HttpKernel\Bundle\Bundle;
use Symfony\Component\Lock;
use Symfony\Component\Semaphore;

/** Lets `framework.lock` and `framework.semaphore` take `redlock:` and a URL. */
final class RedlockBundle extends Bundle implements CompilerPassInterface
{
    private const DEFAULT_FACTORY = 'lock.default.factory';

    public function build(ContainerBuilder $container): void
    {
        $container->addCompilerPass($this);
        $container->register(MessengerSubscriber::class)->addTag('kernel.event_subscriber');
    }

    /** @internal A DSN may come from the environment, so only the factory can tell whose it is. */
    public function process(ContainerBuilder $container): void
    {
        foreach ($container->getDefinitions() as $definition) {
            $method = match ($definition->getFactory()) {
                [Lock\Store\StoreFactory::class, 'createStore'] => 'lock',
                [Semaphore\Store\StoreFactory::class, 'createStore'] => 'semaphore',
                default => null,
            };
            if ($method !== null) {
                $definition->setFactory([StoreFactory::class, $method]);
            }
        }
        if ($container->hasDefinition(self::DEFAULT_FACTORY)) {
            self::reachCommands($container);
        }
    }

    private static function reachCommands(ContainerBuilder $container): void
    {
        $store = $container->getDefinition(self::DEFAULT_FACTORY)->getArgument(0);
        foreach (array_keys($container->findTaggedServiceIds('console.command')) as $id) {
            $command = $container->getDefinition($id);
            $class = $container->getReflectionClass($command->getClass(), false);
            if ($class !== null && LockableCommands::factoryOf($class) !== null && !$command->getConfigurator()) {
                $command->setConfigurator([new Definition(LockableCommands::class, [$store]), 'configure']);
            }
        }
    }
}
