package filterbench

import "testing"

func TestALostItemIsAnError(t *testing.T) {
	lossy := OneByOne("lossy",
		func(int, float64) (any, error) { return nil, nil },
		func(any, []byte) bool { return true },
		func(_ any, item []byte) bool { return item[itemBytes-1] != 7 })
	if _, err := Measure([]Subject{lossy}, Plan{Items: 10, Lookups: 10, Rounds: 1}); err == nil {
		t.Error("no error")
	}
}
