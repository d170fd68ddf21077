package filterbench

// Subject is a kind of set to measure.
type Subject struct {
	Name   string
	create func(items int, rate float64) (set, error)
}

// set is an instance of a subject. Its functions take many items, so that batch
// calls can be measured too.
type set struct {
	add        func(items [][]byte)
	mayContain func(dst []bool, items [][]byte) []bool
}

// Batched makes a Subject of a type F whose methods take many items. What add
// returns is ignored, because a refused item shows up when it is looked for.
func Batched[F, R any](
	name string,
	create func(items int, rate float64) (F, error),
	add func(f F, items [][]byte) R,
	mayContain func(f F, dst []bool, items [][]byte) []bool,
) Subject {
	return Subject{name, func(items int, rate float64) (set, error) {
		f, err := create(items, rate)
		return set{
			add:        func(items [][]byte) { add(f, items) },
			mayContain: func(dst []bool, items [][]byte) []bool { return mayContain(f, dst, items) },
		}, err
	}}
}

// OneByOne is like Batched, for methods that take one item.
func OneByOne[F, R any](
	name string,
	create func(items int, rate float64) (F, error),
	add func(f F, item []byte) R,
	mayContain func(f F, item []byte) bool,
) Subject {
	addAll := func(f F, items [][]byte) (ignored R) {
		for _, item := range items {
			add(f, item)
		}
		return ignored
	}
	askAll := func(f F, dst []bool, items [][]byte) []bool {
		for _, item := range items {
			dst = append(dst, mayContain(f, item))
		}
		return dst
	}
	return Batched(name, create, addAll, askAll)
}
