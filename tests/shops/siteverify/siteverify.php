<?php
// Stands in for a captcha's provider. A solution is KIND-ANYTHING, and counts once.

function fail(string $code, int $status = 200): void
{
    http_response_code($status);
    answer(['success' => false, 'error-codes' => [$code]]);
    exit;
}

$solution = $_POST['response'] ?? '';
$kind = explode('-', $solution)[0];
if (($_POST['secret'] ?? '') !== 'a&b') {
    fail('invalid-input-secret', 400);
} elseif (!filter_var($_POST['remoteip'] ?? '', FILTER_VALIDATE_IP)) {
    fail('bad-request', 400);
} elseif ($kind === 'internal') {
    fail('internal-error', 500);
} elseif ($kind === 'garbage') {
    exit('<h1>Maintenance</h1>');
} elseif (!in_array($kind, ['good', 'elsewhere', 'lowscore'], true)) {
    fail('invalid-input-response');
} elseif (!@fopen(state_file('used-' . md5($solution)), 'x')) {
    fail('timeout-or-duplicate');
}
answer([
    'success' => true,
    'challenge_ts' => gmdate('c'),
    'hostname' => $kind === 'elsewhere' ? 'other.test' : 'shop.test',
    'error-codes' => [],
] + ($kind === 'lowscore' ? ['score' => 0.1] : []));
