<?php

declare(strict_types=1);

namespace Redlock\Laravel;

use Illuminate\Cache\CacheManager;
use Illuminate\Contracts\Cache\Repository;
use Illuminate\Contracts\Events\Dispatcher;
use Illuminate\Contracts\Foundation\Application;
use Illuminate\Queue\Events\JobExceptionOccurred;
use Illuminate\Queue\Events\JobProcessed;
use Illuminate\Queue\Events\JobProcessing;
use Illuminate\Queue\Jobs\SyncJob;
use Illuminate\Support\ServiceProvider;
use Redlock\Scope;

/** Adds the cache driver `redlock`, and does after each job of a worker what the end of a request does. */
final class RedlockServiceProvider extends ServiceProvider
{
    private const OCTANE_BEGINS = [
        'Laravel\Octane\Events\RequestReceived',
        'Laravel\Octane\Events\TaskReceived',
        'Laravel\Octane\Events\TickReceived',
    ];
    private const OCTANE_ENDS = [
        'Laravel\Octane\Events\RequestTerminated',
        'Laravel\Octane\Events\TaskTerminated',
        'Laravel\Octane\Events\TickTerminated',
        'Laravel\Octane\Events\WorkerErrorOccurred',
    ];
    /** A job that times out is killed next. Laravel 8 has no such event. */
    private const JOB_ENDS = [JobProcessed::class, JobExceptionOccurred::class, 'Illuminate\Queue\Events\JobTimedOut'];
    private const OCTANE = 0;

    /** @var array<int, Scope> Of each job under way. Earlier locks belong to whoever runs the worker. */
    private array $scopes = [];

    public function register(): void
    {
        $this->callAfterResolving('cache', function (CacheManager $cache): void {
            $cache->extend('redlock', function (Application $app, array $config): Repository {
                /** @var array<string, mixed> $config */
                return (new Driver($app))->make($config);
            });
        });
    }

    public function boot(Dispatcher $events): void
    {
        $events->listen(self::OCTANE_BEGINS, fn () => $this->begin(self::OCTANE));
        $events->listen(self::OCTANE_ENDS, fn () => $this->end(self::OCTANE));
        $events->listen(JobProcessing::class, function (JobProcessing $event): void {
            // Such a job is a part of the request that dispatches it.
            if (!$event->job instanceof SyncJob) {
                $job = spl_object_id($event->job);
                $this->begin($job);
            }
        });
        $events->listen(self::JOB_ENDS, function (object $event): void {
            /** @var JobProcessed $event */
            $job = spl_object_id($event->job);
            $this->end($job);
        });
    }

    private function begin(int $job): void
    {
        $this->scopes[$job] = Scope::begin();
    }

    private function end(int $job): void
    {
        $scope = $this->scopes[$job] ?? null;
        unset($this->scopes[$job]);
        $scope?->end();
    }
}
