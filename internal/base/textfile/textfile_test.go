package textfile

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"
)

func TestEncodingsGiveTheSameText(t *testing.T) {
	// In UTF-8, the first is shorter than in UTF-16, and the second longer.
	for _, want := range []string{"1,2\n", "行列行列行列", ""} {
		little, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+want)))
		big, _ := binary.Append(nil, binary.BigEndian, utf16.Encode([]rune("\ufeff"+want)))
		for _, saved := range []string{want, "\ufeff" + want, string(little), string(big)} {
			path := filepath.Join(t.TempDir(), "a.txt")
			if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
				t.Fatal(err)
			}
			if got, err := Load(path, Read); err != nil || string(got) != want {
				t.Errorf("the file %q gave %q, %v", saved, got, err)
			}
			if got, err := Read(strings.NewReader(saved)); err != nil || string(got) != want {
				t.Errorf("the stream %q gave %q, %v", saved, got, err)
			}
		}
	}
}

func TestLongFilesAreRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.txt")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(path, maxBytes+1); err != nil {
		t.Fatal(err)
	}
	if _, err := Load(path, Read); err == nil || !strings.Contains(err.Error(), "a.txt: the file is over the limit") {
		t.Errorf("got %v", err)
	}
}
