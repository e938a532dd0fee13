<?php

declare(strict_types=1);

namespace Redlock\Symfony;

use ReflectionClass;
use ReflectionProperty;
use Symfony\Component\Console\Command\LockableTrait;
use Symfony\Component\Lock\LockFactory;
use Symfony\Component\Lock\PersistingStoreInterface;

/**
 * Gives the default store, if it is ours, to commands that use LockableTrait and chose no factory.
 *
 * @internal
 */
final class LockableCommands
{
    /** @param ?callable(object): mixed $earlier The configurator that the command had. */
    public function __construct(private readonly PersistingStoreInterface $store, private readonly mixed $earlier)
    {
    }

    /**
     * The trait's private factory, which it has from Symfony 7.1 on, in each class that uses it.
     *
     * @param ReflectionClass<object> $class
     * @return list<ReflectionProperty>
     */
    public static function factoriesOf(ReflectionClass $class): array
    {
        $parent = $class->getParentClass();
        $inherited = $parent === false ? [] : self::factoriesOf($parent);
        return self::usesTheTrait($class) && property_exists(LockableTrait::class, 'lockFactory')
            ? [$class->getProperty('lockFactory'), ...$inherited]
            : $inherited;
    }

    public function configure(object $command): void
    {
        if ($this->earlier !== null) {
            ($this->earlier)($command);
        }
        foreach (self::factoriesOf(new ReflectionClass($command)) as $factory) {
            if ($this->store instanceof LockStore && $factory->getValue($command) === null) {
                // The local lock that this replaces lasts as long as the command.
                $factory->setValue($command, new LockFactory($this->store->renewing()));
            }
        }
    }

    /** @param ReflectionClass<object> $user A class or a trait. */
    private static function usesTheTrait(ReflectionClass $user): bool
    {
        foreach ($user->getTraits() as $trait) {
            if ($trait->name === LockableTrait::class || self::usesTheTrait($trait)) {
                return true;
            }
        }
        return false;
    }
}
