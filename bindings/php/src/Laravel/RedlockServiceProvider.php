<?php

declare(strict_types=1);

namespace Redlock\Laravel;

use Illuminate\Console\Events\ScheduledTaskFailed;
use Illuminate\Console\Events\ScheduledTaskFinished;
use Illuminate\Console\Scheduling\CacheEventMutex;
use Illuminate\Contracts\Events\Dispatcher;
use Illuminate\Contracts\Foundation\Application;
use Illuminate\Queue\Events\JobExceptionOccurred;
use Illuminate\Queue\Events\JobProcessed;
use Illuminate\Queue\Events\JobProcessing;
use Illuminate\Queue\Jobs\SyncJob;
use Illuminate\Support\ServiceProvider;
use Redlock\Client;
use Redlock\ClientInterface;
use Redlock\Internal\Coroutine;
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
    private const TASK_ENDS = [ScheduledTaskFinished::class, ScheduledTaskFailed::class];
    /** A job that times out is killed next. Laravel 8 has no such event. */
    private const JOB_ENDS = [JobProcessed::class, JobExceptionOccurred::class, 'Illuminate\Queue\Events\JobTimedOut'];

    /** @var array<int, Scope> Of each job under way. Earlier locks belong to whoever runs the worker. */
    private array $scopes = [];

    public function register(): void
    {
        Driver::register($this->app);
        // Neither is shared, so each has the prefixes and the database of the moment.
        $this->app->bindIf(Client::class, Driver::client(...));
        $this->app->bindIf(ClientInterface::class, static fn (Application $app): mixed => $app->make(Client::class));
        $this->app->bindIf(CacheEventMutex::class, ScheduleMutex::class);
    }

    public function boot(Dispatcher $events): void
    {
        if (getenv(ScheduleMutex::VARIABLE) !== false) {
            $this->app->booted(static fn (Application $app) => ScheduleMutex::join($app));
        }
        $events->listen(self::TASK_ENDS, static fn () => ScheduleMutex::withdraw());
        $events->listen(self::OCTANE_BEGINS, fn () => $this->begin(self::octane()));
        $events->listen(self::OCTANE_ENDS, fn () => $this->end(self::octane()));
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

    /** Octane's events have no job, so the coroutine stands for one. No object's id is this low. */
    private static function octane(): int
    {
        return -Coroutine::current()->id;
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
