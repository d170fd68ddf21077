module github.com/siftkv/siftkv/tests/browser

go 1.27.0

require github.com/chromedp/chromedp v0.25.3

require (
	github.com/chromedp/cdproto v0.162.7 // indirect
	github.com/go-json-experiment/json v0.0.0-20260213210345-44df1a37e875 // indirect
)
