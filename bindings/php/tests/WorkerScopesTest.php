<?php

declare(strict_types=1);

namespace Redlock\Tests;

use Redlock\Tests\Support\{Apps, Kernel, Manual, TestCase};
use Symfony\Component\Messenger\{Envelope, MessageBus, Worker};
use Symfony\Component\Messenger\Event\WorkerRunningEvent;
use Symfony\Component\Messenger\Handler\{Acknowledger, BatchHandlerInterface, BatchHandlerTrait, HandlersLocator};
use Symfony\Component\Messenger\Middleware\HandleMessageMiddleware;
use Symfony\Component\Messenger\Transport\{InMemory, InMemoryTransport};

/** Real workers hold a lock of their own, and run jobs that forget theirs. */
final class WorkerScopesTest extends TestCase
{
    public function testYii2QueueReleasesEachJobsLocks(): void
    {
        Apps::need('YII2_PATH', 'YII2_REDIS_PATH', 'YII2_QUEUE_PATH');
        $config = current(preg_grep('/QueueBehavior/', Manual::blocks('php.md', 'php')));
        $output = $this->spawn($config . <<<'PHP'
            $config['components']['queue']['class'] = yii\queue\sync\Queue::class;
            Redlock\Tests\Support\Apps::yii2($url, $config);
            class Job implements yii\queue\JobInterface {
                function __construct(public string $name) {}
                function execute($queue) {
                    echo $GLOBALS['client']->acquire('job', 60.0, renew: true) ? "$this->name " : 'busy ';
                    $this->name === 'fails' && throw new Exception();
                }
            }
            $client->acquire('worker', 60.0);
            Yii::$app->queue->on('beforeExec', fn ($event) => $event->handled = $event->job->name === 'skipped');
            foreach (['works', 'fails', 'skipped', 'last'] as $name) {
                Yii::$app->queue->push(new Job($name));
            }
            Yii::$app->queue->run();
            echo implode(array_column([...$client->list()], 'name'));
            PHP)->output();
        self::assertSame('works fails last worker', $output);
    }

    public function testMessengerReleasesEachMessagesLocks(): void
    {
        $held = $this->consume(['works', 'fails', 'last'], fn () => function (object $message): void {
            $this->client->acquire($message->name, 60.0, renew: true);
            $this->redis->incr('handled');
            $message->name === 'fails' && throw new \DomainException();
        });
        self::assertSame([['loop'], ['loop'], ['loop']], $held);
        self::assertSame('3', $this->redis->get('handled'));
    }

    public function testAMessageInABatchKeepsItsLocksUntilItIsHandled(): void
    {
        $held = $this->consume(['a', 'b', 'c'], fn () => new class ($this->client) implements BatchHandlerInterface {
            use BatchHandlerTrait;

            public function __construct(private readonly object $client)
            {
            }

            public function __invoke(object $message, ?Acknowledger $ack = null): mixed
            {
                $this->client->acquire($message->name, 60.0);
                return $this->handle($message, $ack);
            }

            private function shouldFlush(): bool
            {
                return count($this->jobs) === 3;
            }

            private function process(array $jobs): void
            {
                array_map(fn (array $job) => $job[1]->ack(), $jobs);
            }
        });
        self::assertSame([['a', 'loop'], ['a', 'b', 'loop'], ['loop']], $held);
    }

    /** What is held after each message. The worker takes `loop` after the first. */
    private function consume(array $names, callable $makeHandler): array
    {
        Apps::load('Symfony/Bundle/FrameworkBundle', 'Symfony/Component/Messenger', 'Symfony/Component/Yaml');
        $kernel = new Kernel('services: {logger: {class: Psr\Log\NullLogger}}');
        $events = $kernel->getContainer()->get('event_dispatcher');
        $queue = class_exists(InMemory\InMemoryTransport::class)
            ? new InMemory\InMemoryTransport()
            : new InMemoryTransport();
        array_map(fn (string $name) => $queue->send(new Envelope((object) ['name' => $name])), $names);
        $held = [];
        $events->addListener(WorkerRunningEvent::class, function (object $event) use (&$held, $names): void {
            $this->client->acquire('loop', 60.0);
            $now = array_column([...$this->client->list()], 'name');
            sort($now);
            array_push($held, $now) === count($names) && $event->getWorker()->stop();
        });
        $bus = new MessageBus([new HandleMessageMiddleware(new HandlersLocator(['*' => [$makeHandler()]]))]);
        (new Worker([$queue], $bus, $events))->run();
        return $held;
    }
}
