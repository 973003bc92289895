package jsonfile

import (
	"strings"
	"testing"
)

func TestWhatIsEncodedCanBeDecoded(t *testing.T) {
	longest, back := strings.Repeat(",", maxCommas), ""
	text, err := Encode(longest)
	if err != nil {
		t.Fatal(err)
	}
	if err := Decode(text, &back); err != nil || back != longest {
		t.Errorf("got %d bytes back, and the error %v", len(back), err)
	}
	if _, err := Encode(longest + ","); err == nil {
		t.Error("encoded what is too large to decode")
	}
	if err := Decode([]byte(`",`+longest+`"`), &back); err == nil {
		t.Error("decoded what is over the limit")
	}
}
