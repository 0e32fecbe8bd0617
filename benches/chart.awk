# Draws lines of MICROSECONDS <tab> LABEL, cheapest first, as an SVG bar chart.

{ cost[NR] = $1; label[NR] = $2 }

END {
    width = 760; left = 230; longest = 430; top = 44; step = 24
    # One peer is so costly that the others would be slivers, so a bar may be cut short.
    scale = NR > 1 && cost[NR] > 2 * cost[NR - 1] ? 1.25 * cost[NR - 1] : cost[NR]
    height = top + NR * step + 12
    printf "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d %d' width='%d' role='img'", width, height, width
    print " font-family='sans-serif' font-size='13' fill='#1f2328'>"
    print "<title>CPU time for one losing request</title>"
    print "<rect width='100%' height='100%' rx='6' fill='#fff'/>"
    print "<text x='16' y='26' font-weight='bold'>CPU time for one losing request, over all server processes</text>"
    for (n = 1; n <= NR; n++) {
        y = top + (n - 1) * step
        bar = longest * (cost[n] > scale ? 1 : cost[n] / scale)
        colour = label[n] ~ /stockgate/ ? "#0969da" : "#afb8c1"
        printf "<text x='%d' y='%d' text-anchor='end'>%s</text>\n", left - 8, y + 13, label[n]
        printf "<rect x='%d' y='%d' width='%.1f' height='17' fill='%s'/>\n", left, y, bar, colour
        if (cost[n] > scale) printf "<path d='M%d %dl-8 19' stroke='#fff' stroke-width='6'/>\n", left + bar - 24, y - 1
        printf "<text x='%.1f' y='%d'>%.1f &#181;s</text>\n", left + bar + 6, y + 13, cost[n]
    }
    print "</svg>"
}
