<?xml version="1.0"?>
<phpunit bootstrap="tests/bootstrap.php" cacheResult="false" failOnRisky="true" failOnWarning="true"
         convertDeprecationsToExceptions="true" verbose="true">
    <testsuite name="redlock">
        <directory>tests</directory>
    </testsuite>
</phpunit>
