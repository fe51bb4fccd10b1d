<?php
function churn()
{
    for ($i = 0; $i < 500; $i++) {
        $node = new stdClass();
        $node->text = str_repeat('x', 500);
        $node->parent = $node;
    }
}

function leak()
{
    static $kept = [];
    churn();
    for ($i = 0; $i < 100; $i++) {
        $kept[] = str_repeat('x', 990);
    }
}

$start = microtime(true);
for ($tick = 1; $tick <= 20 * $argv[2]; $tick++) {
    $argv[1]();
    usleep(max(0, (int) (1e6 * ($start + $tick / 20 - microtime(true)))));
}
