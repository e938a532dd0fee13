<?php

declare(strict_types=1);

namespace Conformance;

use Redlock\{BusyException, Client, Event, Holder, Info, InternalException, InvalidException, Lock};
use Redlock\{LostException, RedlockException, UnavailableException};

/** Answers the commands of the driver with calls of the binding. */
final class Runner
{
    private const STATUSES = [
        BusyException::class => 'busy',
        LostException::class => 'lost',
        UnavailableException::class => 'unavailable',
        InvalidException::class => 'invalid',
        InternalException::class => 'internal',
    ];
    /** The binding gives these times in seconds. */
    private const TIMES = ['ttl', 'remaining', 'held', 'waited', 'duration'];

    private Client $client;
    /** @var list<Lock> */
    private array $locks = [];
    /** @var list<Event> */
    private array $events = [];
    private bool $cancellable = false;

    public function __construct()
    {
        pcntl_signal(SIGUSR2, fn () => $this->cancellable && throw new \DomainException('cancelled'));
    }

    public function answer(string $line): void
    {
        // A signal that came too late for the last call must not cancel this one.
        $this->cancellable = false;
        pcntl_signal_dispatch();
        $words = explode(' ', $line);
        $verb = array_shift($words);
        try {
            self::put('ok', $this->obey($verb, $this->parse($words)) ?? []);
        } catch (RedlockException $failure) {
            self::put(self::STATUSES[$failure::class] ?? throw $failure, ['message' => $failure->getMessage()]);
        } catch (\DomainException $status) {
            self::put($status->getMessage(), []);
        }
    }

    /** @param array<string, mixed> $fields */
    private static function put(string $first, array $fields): void
    {
        foreach ($fields as $key => $value) {
            $value = $value instanceof \BackedEnum ? $value->value : $value;
            $value = $value !== null && in_array($key, self::TIMES, true) ? round($value * 1000) : $value;
            $first .= " $key=" . rawurlencode((string) $value);
        }
        echo $first, "\n";
    }

    /**
     * @param list<string> $words
     * @return array<string, mixed> By the names that the binding gives them.
     */
    private function parse(array $words): array
    {
        $arguments = [];
        foreach ($words as $word) {
            [$key, $value] = array_map(rawurldecode(...), explode('=', $word));
            if ($key === 'cancellable') {
                $this->cancellable = true;
            } elseif ($key === 'also') {
                $arguments['also'][] = $value;
            } else {
                $arguments[lcfirst(str_replace('_', '', ucwords($key, '_')))] = match ($key) {
                    'url', 'name', 'prefix', 'token', 'owner', 'label', 'host' => $value,
                    'renew', 'fence', 'shared', 'flexible_limit', 'foreign' => true,
                    'ttl', 'wait', 'max_hold', 'at_least' => $value === 'forever' ? INF : (int) $value / 1000,
                    'limit', 'permits', 'pid' => (int) $value,
                    'lock' => $this->locks[(int) $value],
                    default => self::unsupported(),
                };
            }
        }
        return $arguments;
    }

    /**
     * @param array<string, mixed> $arguments
     * @return ?array<string, mixed>
     */
    private function obey(string $verb, array $arguments): ?array
    {
        $lock = $arguments['lock'] ?? null;
        return match ($verb) {
            'open' => $this->open(...$arguments),
            'acquire' => $this->keep($this->client->acquire(...$arguments) ?? self::busy()),
            'adopt' => $this->cancellable ? self::unsupported() : $this->keep($this->client->adopt(...$arguments)),
            'inspect' => $this->inspect(...$arguments),
            'list' => $this->list(...$arguments),
            'force' => $this->force(...$arguments),
            'counters' => (array) $this->client->counters(),
            'observe' => Client::observe(fn (Event $event) => $this->events[] = $event),
            'events' => $this->events(),
            'describe' => self::describe($lock),
            'valid' => $lock->isHeld() ? [] : $lock->assertHeld(),
            'check' => $lock->check(),
            'extend' => $lock->extend($arguments['ttl']),
            'upgrade' => $lock->upgrade($arguments['wait']) ? [] : self::busy(),
            'downgrade' => $lock->downgrade(),
            'detach' => $lock->detach(),
            'release' => $lock->release(),
            default => self::unsupported(),
        };
    }

    private static function busy(): never
    {
        throw new \DomainException('busy');
    }

    private static function unsupported(): never
    {
        throw new \DomainException('unsupported');
    }

    private function open(string $url): void
    {
        $this->client = new Client($url);
    }

    /** @return array<string, mixed> */
    private function keep(Lock $lock): array
    {
        return self::describe($lock) + ['lock' => array_push($this->locks, $lock) - 1];
    }

    /** @return array<string, mixed> */
    private static function describe(Lock $lock): array
    {
        foreach ($lock->keys() as $key) {
            self::put('key', (array) $key);
        }
        return [
            'kind' => $lock->kind(),
            'name' => $lock->name(),
            'token' => $lock->token(),
            'fence' => $lock->fence(),
            'remaining' => $lock->remaining(),
        ];
    }

    /** @return array<string, mixed> */
    private static function summary(Info $info): array
    {
        return array_diff_key((array) $info, ['holders' => true, 'queue' => true]);
    }

    /** @return array<string, mixed> */
    private function inspect(string $name): array
    {
        $info = $this->client->inspect($name);
        foreach (['holder' => $info->holders, 'waiter' => $info->queue] as $kind => $rows) {
            foreach ($rows as $row) {
                self::put($kind, (array) $row);
            }
        }
        return self::summary($info);
    }

    private function list(string $prefix, bool $foreign = false): void
    {
        foreach ($this->client->list($prefix, $foreign) as $info) {
            self::put('found', self::summary($info));
        }
    }

    /** @return array<string, int> */
    private function force(string $name, bool $foreign = false, ?string $host = null, int $pid = 0): array
    {
        $holder = $host === null ? null : new Holder($host, $pid, 0.0);
        return ['freed' => (int) $this->client->forceRelease($name, $foreign, $holder)];
    }

    private function events(): void
    {
        foreach (array_splice($this->events, 0) as $event) {
            self::put('event', (array) $event);
        }
    }
}
