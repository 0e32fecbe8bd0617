<?php
// Reads a purchase in every way that a shop plausibly would, and reports the most that any of them would buy.

/** The places where a script, or its framework, looks for a parameter. */
function sources(): array
{
    $is_json = stripos($_SERVER['CONTENT_TYPE'] ?? '', 'json') !== false;
    return [$_GET, $_POST, $_REQUEST, $is_json ? json_body() : []];
}

function json_body(): array
{
    return (array) json_decode(file_get_contents('php://input'), true);
}

/** Every item that a value names to PHP's cast, or to a database that rounds it. */
function items($value): array
{
    if (is_array($value)) {
        return array_unique(array_merge([], ...array_map('items', array_values($value))));
    }
    return array_unique([(int) $value, (int) round((float) $value)]);
}

/** The units of each item in a list of lines. */
function units(array $lines, string $item_key, string $quantity_key): array
{
    $units = [];
    foreach (array_filter($lines, 'is_array') as $line) {
        foreach (items($line[$item_key] ?? 0) as $item) {
            $quantity = (int) ($line[$quantity_key] ?? 1);
            // A negative quantity puts stock back, which no reservation can cover.
            $units[$item] = ($units[$item] ?? 0) + ($quantity < 0 ? 1e15 : max($quantity, 1));
        }
    }
    return $units;
}

function report(array $readings): void
{
    $most = [];
    foreach ($readings as $units) {
        foreach ($units as $item => $quantity) {
            $most[$item] = max($most[$item] ?? 0, $quantity);
        }
    }
    answer(['code' => 200, 'units' => (object) $most]);
}
