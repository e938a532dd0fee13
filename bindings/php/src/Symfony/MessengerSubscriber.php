<?php

declare(strict_types=1);

namespace Redlock\Symfony;

use Redlock\Scope;
use Symfony\Component\EventDispatcher\EventSubscriberInterface;
use Symfony\Component\Messenger\Event\AbstractWorkerMessageEvent;
use Symfony\Component\Messenger\Event\WorkerMessageFailedEvent;
use Symfony\Component\Messenger\Event\WorkerMessageHandledEvent;
use Symfony\Component\Messenger\Event\WorkerMessageReceivedEvent;
use Symfony\Component\Messenger\Event\WorkerRunningEvent;
use WeakMap;

/** Gives each message of a Messenger worker a Scope. RedlockBundle registers it. */
final class MessengerSubscriber implements EventSubscriberInterface
{
    /** Other listeners' locks are the worker's before a message, and may be needed after it. */
    private const LAST = -4096;

    /** @var WeakMap<object, Scope> By message, since a batch handler has several under way. */
    private WeakMap $scopes;
    private ?Scope $latest = null;

    public function __construct()
    {
        /** @var WeakMap<object, Scope> */
        $this->scopes = new WeakMap();
    }

    /** @return array<string, array{string, int}> */
    public static function getSubscribedEvents(): array
    {
        return [
            WorkerMessageReceivedEvent::class => ['begin', self::LAST],
            WorkerRunningEvent::class => ['seal', -self::LAST],
            WorkerMessageHandledEvent::class => ['end', self::LAST],
            WorkerMessageFailedEvent::class => ['end', self::LAST],
        ];
    }

    /** @internal */
    public function begin(AbstractWorkerMessageEvent $event): void
    {
        $this->scopes[$event->getEnvelope()->getMessage()] = $this->latest = Scope::begin();
    }

    /** @internal The worker goes on, though the message may be waiting in a batch. */
    public function seal(): void
    {
        $this->latest?->seal();
    }

    /** @internal */
    public function end(AbstractWorkerMessageEvent $event): void
    {
        ($this->scopes[$event->getEnvelope()->getMessage()] ?? null)?->end();
    }
}
