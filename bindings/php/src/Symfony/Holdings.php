<?php

declare(strict_types=1);

namespace Redlock\Symfony;

use Redlock\Client;
use Redlock\Lock;
use Redlock\LostException;
use Redlock\UnavailableException;
use Symfony\Component\Lock\Key as LockKey;
use Symfony\Component\Semaphore\Key as SemaphoreKey;
use WeakMap;

/**
 * The locks behind the keys of one store. A key itself keeps only tokens, so that it
 * can be serialized. It has several when it is in several stores, as under CombinedStore.
 *
 * @internal
 */
final class Holdings
{
    /** A key with this state is renewed, whatever its store does. */
    public const RENEW = 'redlock.renew';
    private const STATE = 'redlock';

    /** @var WeakMap<LockKey|SemaphoreKey, Holding> */
    private readonly WeakMap $holdings;

    public function __construct(public readonly Client $client, private readonly bool $renew)
    {
        /** @var WeakMap<LockKey|SemaphoreKey, Holding> */
        $this->holdings = new WeakMap();
    }

    /** A semaphore has other keys than the lock of its name, as in Symfony's own stores. */
    public static function name(LockKey|SemaphoreKey $key): string
    {
        return $key instanceof SemaphoreKey ? '{' . (string) $key . '}' : (string) $key;
    }

    public function renews(LockKey|SemaphoreKey $key): bool
    {
        return $this->renew || $key->hasState(self::RENEW);
    }

    /** False for a key that is new or released, which is how Symfony's Lock mostly brings one. */
    public static function mayHold(LockKey|SemaphoreKey $key): bool
    {
        return $key->hasState(self::STATE);
    }

    public function put(LockKey|SemaphoreKey $key, Lock $lock): Holding
    {
        $holding = new Holding($lock);
        $replaced = $this->own($key)?->token;
        $tokens = self::without($key, $replaced, $holding->token);
        $this->holdings->offsetSet($key, $holding);
        $key->setState(self::STATE, [...$tokens, $holding->token]);
        return $holding;
    }

    /** What this process took or adopted for the key. It may have been lost. */
    public function own(LockKey|SemaphoreKey $key): ?Holding
    {
        return $this->holdings[$key] ?? null;
    }

    /** @throws LostException|UnavailableException */
    public function held(LockKey|SemaphoreKey $key): Lock
    {
        $holding = $this->own($key) ?? $this->adopt($key);
        $lock = $holding?->lock ?? throw new LostException("the key does not hold \"$key\"; acquire it first");
        $lock->assertHeld();
        return $lock;
    }

    /**
     * Acts on the key's lock, and gives its holding if the key holds it.
     *
     * @param callable(Lock): mixed $action
     */
    public function with(LockKey|SemaphoreKey $key, callable $action): ?Holding
    {
        if (!self::mayHold($key)) {
            return null;
        }
        // A copy of the key may have refreshed a lock whose lease has run out here, or does so meanwhile.
        $own = $this->own($key);
        return self::act($own, $action) ?? ($own?->isInherited() ? null : self::act($this->adopt($key), $action));
    }

    public function release(LockKey|SemaphoreKey $key): void
    {
        $own = $this->own($key);
        $ended = $this->with($key, static fn (Lock $lock) => $lock->release()) ?? $own;
        // Meanwhile another coroutine may have acquired with the same key.
        if ($ended !== null && $ended === $this->own($key)) {
            unset($this->holdings[$key]);
            $tokens = self::without($key, $ended->token);
            $tokens === [] ? $key->removeState(self::STATE) : $key->setState(self::STATE, $tokens);
        }
    }

    /** @param callable(Lock): mixed $action */
    private static function act(?Holding $holding, callable $action): ?Holding
    {
        try {
            if ($holding !== null && $holding->lock->isHeld()) {
                $action($holding->lock);
                return $holding;
            }
        } catch (LostException) {
            // As if it had been lost before.
        }
        return null;
    }

    private function adopt(LockKey|SemaphoreKey $key): ?Holding
    {
        foreach (self::without($key) as $token) {
            try {
                $lock = $this->client->visit(self::name($key), $token, $this->renews($key));
            } catch (LostException) {
                continue;
            }
            return $this->put($key, $lock);
        }
        return null;
    }

    /** @return list<string> The key's tokens, less these. */
    private static function without(LockKey|SemaphoreKey $key, #[\SensitiveParameter] ?string ...$unwanted): array
    {
        /** @var list<string> $tokens */
        $tokens = $key->hasState(self::STATE) ? $key->getState(self::STATE) : [];
        return $tokens === [] ? [] : [...array_diff($tokens, $unwanted)];
    }
}
