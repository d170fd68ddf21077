package bench

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"github.com/siftkv/siftkv/cmd/internal/textfile"
)

const (
	maxKeyBytes  = 64 << 10
	maxLineBytes = maxKeyBytes + len("\ufeff\r\n")
)

// readKeys returns the keys in the file that a flag names, in order. The name
// "-" is standard input.
func readKeys(flag, name string, p *progress) (_ [][]byte, err error) {
	file := os.Stdin
	if name != "-" {
		file, err = os.Open(name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
		defer func() { _ = file.Close() }()
	}
	keys, paddedLine, err := scanKeys(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %s, %w", flag, name, err)
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("%s: %s has no keys; want one per line", flag, name)
	}
	if paddedLine > 0 {
		// The spaces may be intended, but if not, they would make every lookup miss.
		p.warn(fmt.Sprintf("%s, line %d: spaces around a key count as part of it, here and on later lines", name, paddedLine))
	}
	return keys, nil
}

// scanKeys returns the lines that are not blank. paddedLine is the number of
// the first one with spaces around it, or 0.
func scanKeys(r io.Reader) (keys [][]byte, paddedLine int, err error) {
	lines := textfile.NewScanner(r, maxLineBytes)
	for lines.Scan() {
		line := lines.Line()
		key := line.Text()
		if len(bytes.Trim(key, " \t")) == 0 {
			continue
		}
		if err := checkKey(key); err != nil {
			return nil, 0, fmt.Errorf("line %d: %w", line.Number, err)
		}
		if paddedLine == 0 && len(bytes.TrimSpace(key)) < len(key) {
			paddedLine = line.Number
		}
		keys = append(keys, bytes.Clone(key))
	}
	return keys, paddedLine, lines.Err()
}

func checkKey(key []byte) error {
	if len(key) > maxKeyBytes {
		return fmt.Errorf("%d bytes, but a key may have at most %d", len(key), maxKeyBytes)
	}
	return textfile.CheckKey(key)
}
