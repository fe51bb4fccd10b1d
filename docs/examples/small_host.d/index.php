<?php
$rows = [];
for ($id = 0; $id < 3000; $id++) {
    $rows[] = ['id' => $id, 'name' => str_repeat('n', 100 + $id % 50)];
}
echo md5(json_encode($rows)), "\n";
