# Readies a manual page's Markdown for lowdown. The title goes, since roff has a header of its own,
# and a table becomes a list of definitions, which fits any width of terminal.

/^```/ { in_code = !in_code }
in_code { print; next }
/^# / { next }
/^## / { print toupper($0); next }

/^\|/ {
    gsub(/\\\|/, "\001")
    last = split($0, cells, / *\| */) - 1
    if (++rows == 1)
        split($0, titles, / *\| */)
    if (rows <= 2)
        next
    entry = cells[2] "\n: " cells[3]
    for (column = 4; column <= last; column++)
        if (cells[column] != "")
            entry = entry "  \n" titles[column] ": " cells[column]
    gsub(/\001/, "|", entry)
    print entry "\n"
    next
}

{ rows = 0; print }
