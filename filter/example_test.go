package filter_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"log"

	"github.com/siftkv/siftkv/filter"
)

// A guard before an expensive call: most unknown names never reach the database.
func Example_guard() {
	database := map[string]int{"ada": 36, "alan": 41}
	known, err := filter.NewBloom(1_000_000, 0.01)
	if err != nil {
		log.Fatal(err)
	}
	for name := range database {
		known.AddString(name)
	}

	for _, name := range []string{"ada", "grace"} {
		if !known.MayContainString(name) {
			fmt.Println(name, "is unknown, and nothing was called")
		} else if age, ok := database[name]; ok {
			fmt.Println(name, "is", age)
		}
	}
	// Output:
	// ada is 36
	// grace is unknown, and nothing was called
}

// A blocklist that is edited in one place and shipped to others.
func Example_blocklist() {
	blocked, err := filter.NewCuckoo(100_000, 1e-6)
	if err != nil {
		log.Fatal(err)
	}
	for _, host := range []string{"spam.example", "pardoned.example"} {
		if err := blocked.AddString(host); err != nil {
			log.Fatal(err) // filter.ErrFull
		}
	}
	blocked.DeleteString("pardoned.example") // safe, because it was added

	var file bytes.Buffer
	if _, err := blocked.WriteTo(&file); err != nil {
		log.Fatal(err)
	}
	var shipped filter.Cuckoo
	if _, err := shipped.ReadFrom(&file); err != nil {
		log.Fatal(err)
	}
	fmt.Println(shipped.MayContainString("spam.example"), shipped.MayContainString("pardoned.example"))
	// Output: true false
}

// Has this user seen this? The number of views is not known beforehand.
func Example_seen() {
	type view struct {
		user    uint64
		article string
	}
	views, err := filter.NewScalable(1000, 0.001)
	if err != nil {
		log.Fatal(err)
	}
	seen := filter.NewTyped(views, func(dst []byte, v view) []byte {
		return append(binary.LittleEndian.AppendUint64(dst, v.user), v.article...)
	})

	seen.Add(view{7, "ribbons"})
	fmt.Println(seen.MayContain(view{7, "ribbons"}), seen.MayContain(view{8, "ribbons"}))
	// Output: true false
}

// A filter is saved along with the struct that holds it.
func Example_json() {
	type State struct{ Seen *filter.Bloom }
	known, err := filter.NewBloom(1000, 0.01)
	if err != nil {
		log.Fatal(err)
	}
	known.AddString("ada")

	data, err := json.Marshal(State{Seen: known})
	if err != nil {
		log.Fatal(err)
	}
	var loaded State
	if err := json.Unmarshal(data, &loaded); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.19s...\n", data)
	fmt.Println(loaded.Seen.MayContainString("ada"), loaded.Seen.MayContainString("grace"))
	// Output:
	// {"Seen":"U2lmdEZsAU...
	// true false
}

func ExampleBloom_MayContainMany() {
	f, err := filter.NewBloom(1000, 0.01)
	if err != nil {
		log.Fatal(err)
	}
	items := bytes.Fields([]byte("a b c"))
	fmt.Println(f.AddMany(items[:2]), f.MayContainMany(nil, items))
	// Output: 2 [true true false]
}
