<?php

declare(strict_types=1);

namespace Redlock\Symfony;

use Redlock\Client;
use Redlock\ClientInterface;
use Symfony\Component\DependencyInjection\ChildDefinition;
use Symfony\Component\DependencyInjection\Compiler\CompilerPassInterface;
use Symfony\Component\DependencyInjection\ContainerBuilder;
use Symfony\Component\DependencyInjection\Definition;
use Symfony\Component\DependencyInjection\Reference;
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
            $store = $container->getDefinition(self::DEFAULT_FACTORY)->getArgument(0);
            self::addServices($container, $store);
            self::reachCommands($container, $store);
        }
    }

    /** The default store and its client, for autowiring, unless the application has its own. */
    private static function addServices(ContainerBuilder $container, mixed $store): void
    {
        $ours = (new Definition(LockStore::class, [$store]))->setFactory([StoreFactory::class, 'ours']);
        if (!$container->has(LockStore::class)) {
            $container->setDefinition(LockStore::class, $ours);
        }
        if (!$container->has(Client::class)) {
            $container->register(Client::class, Client::class)->setFactory([new Reference(LockStore::class), 'client']);
        }
        if (!$container->has(ClientInterface::class)) {
            $container->setAlias(ClientInterface::class, Client::class);
        }
    }

    private static function reachCommands(ContainerBuilder $container, mixed $store): void
    {
        foreach (array_keys($container->findTaggedServiceIds('console.command')) as $id) {
            $command = $definition = $container->getDefinition($id);
            [$name, $earlier] = [$command->getClass(), $command->getConfigurator()];
            while ($definition instanceof ChildDefinition && $container->has($definition->getParent())) {
                $definition = $container->findDefinition($definition->getParent());
                [$name, $earlier] = [$name ?? $definition->getClass(), $earlier ?? $definition->getConfigurator()];
            }
            $class = $container->getReflectionClass($name, false);
            if ($class !== null && LockableCommands::factoriesOf($class) !== []) {
                $command->setConfigurator([new Definition(LockableCommands::class, [$store, $earlier]), 'configure']);
            }
        }
    }
}
